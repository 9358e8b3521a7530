# usra_plus, unchanged, on two tasks that played no part in its design.
extends: plus-cpu
title: usra_plus on other tasks, at CPU scale
tasks: [cartpole-swingup, ball_in_cup-catch]
methods:
  USRA: null
  SVEA, overlay: null
