"""The floor and the sky as OpenGL textures. Colours arrive as bytes, so that equal ones share a texture."""

from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from OpenGL import GL

from usra_bench_plugins.renderers.opengl.context import release
from usra_bench_plugins.renderers.textures import SKY_SIZE, checker_pattern, stars

SHADES = 4096


class Texture:
    """A mipmapped texture: one square face, or the six of a cube."""

    def __init__(self, faces: NDArray[np.uint8]) -> None:
        self.name = int(GL.glGenTextures(1))
        release(self, partial(GL.glDeleteTextures, [self.name]))
        cube = len(faces) == 6
        target = GL.GL_TEXTURE_CUBE_MAP if cube else GL.GL_TEXTURE_2D
        GL.glActiveTexture(GL.GL_TEXTURE0)
        GL.glBindTexture(target, self.name)
        GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
        for number, face in enumerate(faces):
            part = GL.GL_TEXTURE_CUBE_MAP_POSITIVE_X + number if cube else target
            GL.glTexImage2D(part, 0, GL.GL_RGB, len(face), len(face), 0, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, face)
        GL.glTexParameteri(target, GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR_MIPMAP_LINEAR)
        GL.glGenerateMipmap(target)


@lru_cache(maxsize=2)
def floor(size: int, colors: bytes) -> Texture:
    return Texture(np.frombuffer(colors, np.uint8).reshape(3, 3)[checker_pattern(size)[None]])


@cache
def _sky_shades() -> NDArray[np.uint16]:
    """Each texel's place in MuJoCo's gradient, from 0 at the nadir to SHADES - 1. A star is SHADES."""
    across = np.linspace(-1, 1, SKY_SIZE)
    length = np.sqrt(1 + across**2 + across[:, None] ** 2)
    side, top = np.arcsin([-across[:, None] / length, 1 / length]) / (np.pi / 2)
    elevation = np.array([side, top, -top])
    shades = np.rint((0.5 + elevation / np.sqrt(2 + 2 * elevation**2)) * (SHADES - 1)).astype(np.uint16)
    shades = shades[[0, 0, 1, 2, 0, 0]]
    shades.flat[stars()] = SHADES
    return shades


@lru_cache(maxsize=2)
def sky(colors: bytes) -> Texture:
    zenith, nadir, star = np.frombuffer(colors).reshape(3, 3)
    table = np.vstack([np.linspace(nadir, zenith, SHADES), star]).astype(np.uint8)
    return Texture(table.take(_sky_shades(), axis=0))
