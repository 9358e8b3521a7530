# SVEA and USRA on four encoders. The plain rows have the paper's 11 convolutions, unless a scale replaces them.
extends: table1
title: Encoders on walker-walk
methods:
  - SVEA: {extends: svea}
  - SVEA, 4 convolutions: {extends: svea, encoder: {type: deep, layers: 4}}
  - SVEA, small: {extends: svea, encoder: small}
  - SVEA, ViT: {extends: svea, encoder: vit}
  - USRA: {extends: usra}
  - USRA, 4 convolutions: {extends: usra, encoder: {type: deep, layers: 4}}
  - USRA, small: {extends: usra, encoder: small}
  - USRA, ViT: {extends: usra, encoder: vit}
