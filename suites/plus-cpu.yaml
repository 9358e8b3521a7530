# usra_plus beside the method that it sets out to beat and the one that it builds on. Their runs are table1-cpu's.
extends: table1-cpu
title: usra_plus on walker-walk, at CPU scale
methods:
  LUSR: null
  usra_plus: {extends: usra_plus}
