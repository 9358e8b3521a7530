# Table I of the USRA paper at its full scale, with seeds and intervals. It needs a GPU and the benchmark's data.
title: USRA, SVEA and LUSR on walker-walk
tasks: [walker-walk]
seeds: [0, 1, 2, 3, 4]
methods:
  USRA: {extends: usra}
  SVEA: {extends: svea}
  LUSR: {extends: lusr}
train:
  frames: 2_000_000
evaluate:
  domains: [train, color_easy, color_hard, video_easy, video_hard]
  episodes: 30
  curves: {domains: [train, color_hard], episodes: 10, points: 20}
assets: dmcgb
