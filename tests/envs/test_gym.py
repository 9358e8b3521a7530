import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import usra_bench
from usra_bench.errors import InputError

SMALL = {"assets": "synthetic", "image_size": 32}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("task", "domain"),
    [("walker-walk", "train"), ("finger-spin", "video_hard"), ("quadruped-walk", {"type": "distracting"})],
)
def test_gymnasiums_own_checks(task, domain):
    check_env(usra_bench.make_env(task, domain, **SMALL).unwrapped)


def test_the_protocol():
    env = usra_bench.make_env("cartpole_swingup")
    observation, _ = env.reset(seed=0)
    assert (observation.shape, observation.dtype) == ((9, 84, 84), np.uint8)
    images, ends = [env.render()] * 3, []
    for _ in range(125):
        np.testing.assert_array_equal(observation, np.concatenate(images[-3:], axis=2).transpose(2, 0, 1))
        observation, _, terminated, truncated, _ = env.step(np.ones(1, np.float32))
        images.append(env.render())
        ends.append((terminated, truncated))
    assert ends == [(False, False)] * 124 + [(False, True)]
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(np.ones(1, np.float32))


def test_render_draws_the_state_that_the_user_sets():
    env = usra_bench.make_env("cartpole-swingup", **SMALL)
    env.reset(seed=0)
    columns = []
    for position in (-1, 1):
        with env.unwrapped.physics.reset_context():
            env.unwrapped.physics.data.qpos[0] = position
        columns.append(np.nonzero(env.render()[..., 0] > 200)[1].mean())
    assert columns[0] < 10 < 22 < columns[1]


def test_a_seed_starts_the_series_of_episodes_that_evaluation_plays(make):
    env, inner = (
        usra_bench.make_env("walker-walk", "color_hard", stacked_images=1, **SMALL),
        make("color_hard"),
    )
    seen = [env.reset(seed=4)[0], env.reset()[0], env.reset(options={"episode": 7})[0], env.reset()[0]]
    np.testing.assert_array_equal(seen, [inner.reset(4, n).transpose(2, 0, 1) for n in (0, 1, 7, 8)])


def test_unseeded_environments_differ():
    first, second = (usra_bench.make_env("walker-walk", **SMALL).reset()[0] for _ in range(2))
    assert (first != second).any()


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_registered_ids_in_vector_environments(mode):
    options = {"domain": "color_easy", "action_repeat": 500, **SMALL}
    vector_kwargs = {"context": "spawn"} if mode == "async" else {}
    name = "usra_bench.envs.gym:usra_bench/cartpole-swingup-v0"
    envs, single = (
        gymnasium.make_vec(name, 2, mode, vector_kwargs, **options),
        gymnasium.make(name, **options),
    )
    np.testing.assert_array_equal(envs.reset(seed=10)[0][1], single.reset(seed=11)[0])
    steps = [envs.step(np.zeros((2, 1), np.float32)) for _ in range(3)]
    envs.close()
    assert [step[3].all() for step in steps] == [False, True, False]
    np.testing.assert_array_equal(steps[2][0][1], single.reset()[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": "colour_hard"}, "Did you mean 'color_hard'"),
        ({"imagesize": 64}, "Did you mean 'image_size'"),
        ({"action_repeat": 0}, "action_repeat: .*greater than 0"),
        ({"domain": "video_hard"}, "usra-bench assets fetch"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        usra_bench.make_env("walker-walk", **options)
