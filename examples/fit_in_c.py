"""Exports a gradient, and links it with an optimiser that is written in C: `fit_in_c.c`.

The model is a ball in flight with air resistance, stepped until it lands. The optimiser finds the
launch speed and the drag from how far the ball flew at five angles. It needs a C compiler.
"""

import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import pir


def distance(speed, drag, angle):
    x, y, dt = 0.0, 1.0, 1e-3
    vx, vy = speed * math.cos(angle), speed * math.sin(angle)
    while y > 0:
        slowing = drag * math.hypot(vx, vy)
        vx, vy = vx - dt * slowing * vx, vy - dt * (9.81 + slowing * vy)
        x, y = x + dt * vx, y + dt * vy
    return x - y * vx / vy  # back to where it met the ground


def misfit(logs, angles, measured):
    speed, drag = np.exp(logs)
    total = 0.0
    for angle, wanted in zip(angles, measured, strict=True):
        total += (distance(speed, drag, angle) / wanted - 1) ** 2
    return total


angles = np.radians([10.0, 25, 40, 55, 70])
measured = np.array([distance(30, 0.02, angle) for angle in angles])

with tempfile.TemporaryDirectory() as folder:
    code, header = pir.compile(
        pir.value_and_grad(misfit), np.zeros(2), angles, measured, output=folder
    )
    print(next(line for line in header.read_text().splitlines() if line.startswith("int ")))

    program, source = Path(folder, "fit"), Path(__file__).with_suffix(".c")
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, "-I", folder, source, code, "-lm", "-lpthread", "-o", program], check=True
    )
    printed = subprocess.check_output([program, *map(str, [*angles, *measured])], text=True)

print(printed, end="")
speed, drag = map(float, printed.split()[-3::2])
assert abs(speed - 30) < 0.01 and abs(drag - 0.02) < 1e-4
