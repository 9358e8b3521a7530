# SVEA and USRA on three encoders. The plain rows have the paper's 11 convolutions, or else the scale's encoder.
extends: table1
title: Encoders on walker-walk
methods:
  - SVEA: {extends: svea}
  - SVEA, 4 convolutions: {extends: svea, encoder: {type: deep, layers: 4}}
  - SVEA, ViT: {extends: svea, encoder: vit}
  - USRA: {extends: usra}
  - USRA, 4 convolutions: {extends: usra, encoder: {type: deep, layers: 4}}
  - USRA, ViT: {extends: usra, encoder: vit}
