# usra_plus beside the method that it sets out to beat and the one that it builds on, whose runs are table1-cpu's.
# SVEA with overlay is its nearest rival on video.
extends: table1-cpu
title: usra_plus on walker-walk, at CPU scale
methods:
  LUSR: null
  SVEA, overlay: {extends: svea_overlay}
  usra_plus: {extends: usra_plus}
