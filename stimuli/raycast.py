"""The renderer's inner loop: one frame of boxes and ellipsoids, by casting rays.

Rays go through the corners of the pixels. Where a pixel's four meet one surface it is their mean,
with the texture filtered to the pixel's footprint; elsewhere it holds an edge, and gets 16 rays.
"""

import math

import numpy as np
from numba import njit

_EDGE_RAYS = 16
_THIN = 3.0  # pixels; a body narrower than this could slip between the corners' rays
_SPAN = 8  # corners of a row that share a list of the bodies near them
_SKY = -1

Vector = tuple[float, float, float]

_inlined = njit(inline="always")


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp"})
def draw(
    frame: np.ndarray,
    focal: float,
    stretch: float,
    ambient: float,
    beam: float,
    is_ball: np.ndarray,
    halves: np.ndarray,
    eyes: np.ndarray,
    views: np.ndarray,
    lights: np.ndarray,
    tiles: np.ndarray,
    paints: np.ndarray,
    texels: np.ndarray,
) -> None:
    """Draw over the sky that `frame` holds. The camera's position and axes, and the light, are given in each
    body's axes. `stretch` is a pixel's width over its height."""
    height, width = frame.shape
    bounds = _bounds(halves, eyes, views, focal, stretch, width, height)
    # Scaled so that each body is the unit sphere or cube, and a ray is rays[body] @ (x, y, 1) in pixels.
    origins = eyes / halves
    lens = np.array([[1, 0, -width / 2], [0, -1 / stretch, height / 2 / stretch], [0, 0, focal]]) / focal
    rays = np.zeros_like(views)
    for body, i, j, k in np.ndindex(len(views), 3, 3, 3):
        rays[body, i, j] += views[body, i, k] * lens[k, j] / halves[body, i]
    every = np.arange(len(halves))
    in_row, nearby = every.copy(), every.copy()

    def gather(found: np.ndarray, among: np.ndarray, most: int, edge: int, low: float, high: float) -> int:
        """List in `found` those of `most` bodies that reach between two columns (`edge` 0) or rows (2)."""
        count = 0
        for index in range(most):
            found[count] = body = among[index]
            count += (bounds[body, edge] <= high) & (bounds[body, edge + 1] >= low)
        return count

    def ray(body: int, x: float, y: float) -> tuple[Vector, Vector]:
        return (origins[body, 0], origins[body, 1], origins[body, 2]), (
            rays[body, 0, 0] * x + rays[body, 0, 1] * y + rays[body, 0, 2],
            rays[body, 1, 0] * x + rays[body, 1, 1] * y + rays[body, 1, 2],
            rays[body, 2, 0] * x + rays[body, 2, 1] * y + rays[body, 2, 2],
        )

    def trace(x: float, y: float, count: int) -> tuple[int, float]:
        """The nearest surface, as 4·body + the axis of its face, and its depth."""
        surface, nearest = _SKY, math.inf
        for index in range(count):
            body = nearby[index]
            if bounds[body, 0] <= x <= bounds[body, 1]:
                origin, heading = ray(body, x, y)
                depth, axis = _hit_ball(origin, heading) if is_ball[body] else _hit_box(origin, heading)
                if depth < nearest:
                    surface, nearest = 4 * body + axis, depth
        return surface, nearest

    def shade(x: float, y: float, surface: int, depth: float) -> float:
        if surface == _SKY:
            return float(frame[min(int(y), height - 1), min(int(x), width - 1)])
        body, axis = surface >> 2, surface & 3
        origin, heading = ray(body, x, y)
        hx, hy, hz = halves[body, 0], halves[body, 1], halves[body, 2]
        px, py, pz = _along(origin, heading, depth)
        if is_ball[body]:
            normal = _unit((px / hx, py / hy, pz / hz))
        else:
            side = -math.copysign(1.0, heading[axis])
            normal = (side * (axis == 0), side * (axis == 1), side * (axis == 2))
        light = (lights[body, 0], lights[body, 1], lights[body, 2])
        lit = 1 + (_dot(normal, light) - math.sqrt(_dot(light, light))) / 2
        start, side_texels = paints[body, 0], paints[body, 1]
        if side_texels == 1:
            return lit * _lighted(float(texels[start]), depth, ambient, beam)
        slant = abs(_dot(normal, (heading[0] * hx, heading[1] * hy, heading[2] * hz)))
        density = side_texels / tiles[body]
        u, v = pz * hz if axis == 0 else px * hx, pz * hz if axis == 1 else py * hy
        footprint = density * depth / focal / max(slant, 1e-3)
        grey = _texture(texels, start, side_texels, u * density, -v * density, footprint)
        return lit * _lighted(grey, depth, ambient, beam)

    surfaces = np.empty((height + 1, width + 1), np.int64)
    greys = np.empty((height + 1, width + 1), np.float32)
    for y in range(height + 1):
        crossing, count = gather(in_row, every, len(every), 2, y, y), 0
        for x in range(width + 1):
            if x % _SPAN == 0:
                count = gather(nearby, in_row, crossing, 0, x, x + _SPAN - 1)
            surface, depth = trace(x, y, count)
            surfaces[y, x], greys[y, x] = surface, shade(x, y, surface, depth)

    thin = np.zeros((height, width), np.bool_)
    for x0, x1, y0, y1 in bounds:
        if 0 < min(x1 - x0, y1 - y0) < _THIN:
            thin[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1] = True

    crossing = 0
    for y, x in np.ndindex(height, width):
        if x == 0:
            crossing = gather(in_row, every, len(every), 2, y, y + 1)
        if surfaces[y, x] == surfaces[y, x + 1] == surfaces[y + 1, x] == surfaces[y + 1, x + 1] and (
            not thin[y, x]
        ):
            frame[y, x] = (greys[y, x] + greys[y, x + 1] + greys[y + 1, x] + greys[y + 1, x + 1]) / 4
            continue
        count = gather(nearby, in_row, crossing, 0, x, x + 1)
        total, last, grey = 0.0, _SKY, float(frame[y, x])
        for index in range(_EDGE_RAYS):
            # No two rays share a row or a column, so an upright edge moves in sixteenths of a pixel.
            sx, sy = x + (index + 0.5) / _EDGE_RAYS, y + ((7 * index + 3) % _EDGE_RAYS + 0.5) / _EDGE_RAYS
            surface, depth = trace(sx, sy, count)
            if surface != last:
                last, grey = surface, shade(sx, sy, surface, depth)
            total += grey
        frame[y, x] = total / _EDGE_RAYS


@njit(cache=True)
def _bounds(
    halves: np.ndarray,
    eyes: np.ndarray,
    views: np.ndarray,
    focal: float,
    stretch: float,
    width: int,
    height: int,
) -> np.ndarray:
    """Left, right, top and bottom of the part of the frame that each body's box covers."""
    near = 1e-9
    bounds = np.empty((len(halves), 4))
    corners = np.empty((8, 3))
    for body in range(len(halves)):
        corners[:] = 0
        for corner, i, j in np.ndindex(8, 3, 3):
            offset = halves[body, i] * (1 if corner >> i & 1 else -1) - eyes[body, i]
            corners[corner, j] += views[body, i, j] * offset
        left, right, top, bottom = math.inf, -math.inf, math.inf, -math.inf
        for corner, axis in np.ndindex(8, 3):
            (x, y, z), (to_x, to_y, to_z) = corners[corner], corners[corner ^ (1 << axis)]
            if z < near:  # behind the camera: slide along the box's edge until it is in front
                if to_z < near:
                    continue
                share = (near - z) / (to_z - z)
                x, y, z = x + share * (to_x - x), y + share * (to_y - y), near
            column, row = width / 2 + focal * x / z, height / 2 - stretch * focal * y / z
            left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
        bounds[body] = max(left, 0.0), min(right, width), max(top, 0.0), min(bottom, height)
    return bounds


@_inlined
def _hit_ball(origin: Vector, heading: Vector) -> tuple[float, int]:
    """Where a ray enters the unit sphere: 0 from inside, infinity if it never does."""
    a, b, c = _dot(heading, heading), _dot(origin, heading), _dot(origin, origin) - 1
    if b * b < a * c or (b > 0 and c > 0):
        return math.inf, 2
    return max((-b - math.sqrt(b * b - a * c)) / a, 0.0), 2


@_inlined
def _hit_box(origin: Vector, heading: Vector) -> tuple[float, int]:
    """Likewise for the cube from −1 to 1, with the axis of the face that it enters by."""
    x, x_out = _slab(origin[0], heading[0])
    y, y_out = _slab(origin[1], heading[1])
    z, z_out = _slab(origin[2], heading[2])
    entry = max(x, y, z)
    if max(entry, 0.0) > min(x_out, y_out, z_out):
        return math.inf, 2
    return max(entry, 0.0), 0 if entry == x else 1 if entry == y else 2


@_inlined
def _slab(origin: float, heading: float) -> tuple[float, float]:
    pace = 1 / (heading + 1e-100)  # keeps a ray parallel to the faces finite
    return -origin * pace - abs(pace), -origin * pace + abs(pace)


@_inlined
def _lighted(grey: float, depth: float, ambient: float, beam: float) -> float:
    if ambient == 1:
        return grey
    return min(grey, 255) * (ambient + beam * beam / (beam * beam + depth * depth)) + max(grey - 255, 0)


@_inlined
def _texture(texels: np.ndarray, start: int, side: int, u: float, v: float, footprint: float) -> float:
    """Blend the two levels of a mipmap whose texels are nearest the footprint in size."""
    while footprint >= 2 and side > 1:
        start, side, u, v, footprint = start + side * side, side >> 1, u / 2, v / 2, footprint / 2
    grey = _bilinear(texels, start, side, u, v)
    if footprint > 1 and side > 1:
        grey += (footprint - 1) * (_bilinear(texels, start + side * side, side >> 1, u / 2, v / 2) - grey)
    return grey


@_inlined
def _bilinear(texels: np.ndarray, start: int, side: int, u: float, v: float) -> float:
    column, row, wrap = math.floor(u - 0.5), math.floor(v - 0.5), side - 1
    across, down = u - 0.5 - column, v - 0.5 - row
    left, right = column & wrap, (column + 1) & wrap
    above, below = start + (row & wrap) * side, start + ((row + 1) & wrap) * side
    upper = texels[above + left] * (1 - across) + texels[above + right] * across
    lower = texels[below + left] * (1 - across) + texels[below + right] * across
    return upper + (lower - upper) * down


@_inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inlined
def _along(origin: Vector, heading: Vector, depth: float) -> Vector:
    return origin[0] + depth * heading[0], origin[1] + depth * heading[1], origin[2] + depth * heading[2]


@_inlined
def _unit(a: Vector) -> Vector:
    scale = 1 / math.sqrt(_dot(a, a) + 1e-100)
    return a[0] * scale, a[1] * scale, a[2] * scale
