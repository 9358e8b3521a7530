from usra_bench.hookspecs import Components
from usra_bench_plugins.domains import cameras, colors, combinations, distracting, train, videos

COMPONENTS: Components = {
    "train": train.Train,
    "color_easy": colors.ColorEasy,
    "color_hard": colors.ColorHard,
    "video_easy": videos.VideoEasy,
    "video_hard": videos.VideoHard,
    "video_folder": videos.VideoFolder,
    "rotate_easy": cameras.RotateEasy,
    "rotate_hard": cameras.RotateHard,
    "shift_easy": cameras.ShiftEasy,
    "shift_hard": cameras.ShiftHard,
    "rotate_shift_easy": cameras.RotateShiftEasy,
    "rotate_shift_hard": cameras.RotateShiftHard,
    "distracting": distracting.Distracting,
    "compose": combinations.Compose,
    "curriculum": combinations.Curriculum,
}
