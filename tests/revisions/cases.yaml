# The options to try a built-in with, in place of its defaults. A domain or a renderer may be given a `task`.
# PICTURES stands for a folder of pictures.
augmentation:
  chain: [{of: [random_shift, mixup]}]
  choice: [{of: [random_shift, mixup]}, {of: [random_shift, mixup], weights: [1, 3]}]
  overlay: [{}, {slide: 0.2}, {photographs: PICTURES}]
  replace_background: [{}, {photographs: PICTURES}]
preprocessor:
  redraw: [{}, {slack: null}]
encoder:
  deep: [{}, {layers: 3, centred: true, final_relu: true}]
  small: [{}, {normalized: true, final_relu: false}, {centre: 0, gain: 4}, {changes: 2}]
  timm: []  # It is an extra. tests/methods/test_pieg.py fixes its output, by torchvision's.
neck:
  projection: [{}, {squash: false}]
  standardized: [{}, {noise: 0.3, earlier_channels: 0.5}]
  split_latent: [{}, {squash: true}, {emit: input}]
agent:
  categorical_sac: [{}, {inverse_dynamics: 2}]
loss:
  curl: [{}, {augmentation: mixup}]
  cycle_vae: [{augmentation: mixup}, {augmentation: mixup, variational: false, forward_on: unaugmented}]
  policy: [{}, {features: shared}, {features: both_views}]
  soda: [{augmentation: mixup, rate: 0.5}]
  drq: [{augmentation: mixup}]
  svea: [{augmentation: mixup, beta: 0.3}]
  tied_svea: [{augmentation: mixup}]
  attribution: [{augmentation: mixup, channels: [2, 3, 4]}]
  imitation: [{augmentation: mixup}]
schedule:
  linear: [{start: 2, end: 1, warm_up: 3}]
  cosine: [{start: 2, updates: 15}]
  exponential: [{start: 2, end: 1}]
domain:
  compose: [{domains: [color_hard, shift_easy]}]
  curriculum: [{domain: color_hard}, {domain: distracting}]
  distracting: [{}, {task: reacher-easy}, {substitute: PICTURES}]
  video_easy: [{}, {task: cartpole-swingup}]
  video_folder: [{folder: PICTURES}, {folder: PICTURES, floor: false}]
  video_hard: [{}, {task: reacher-easy}, {task: manipulator-bring_ball}]
renderer:
  raycast: [{}, {task: ball_in_cup-catch}, {task: finger-spin}, {task: humanoid-walk}]
