/* BFGS with a backtracking line search, on a gradient that pir has compiled. See fit_in_c.py. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "misfit.h"

enum { N = 2, THROWS = 5 };
static double angles[THROWS], measured[THROWS];

static double evaluate(const double x[N], double gradient[N]) {
    double value;
    if (misfit(x, angles, measured, &value, gradient) != PIR_OK) {
        fprintf(stderr, "%s\n", misfit_message());
        exit(1);
    }
    return value;
}

static double dot(const double a[N], const double b[N]) {
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a[i] * b[i];
    return sum;
}

/* Update the inverse Hessian h, after the step s has changed the gradient by y. */
static void update(double h[N][N], const double s[N], const double y[N]) {
    double sy = dot(s, y), hy[N];
    if (sy <= 0) return;
    for (int i = 0; i < N; i++) hy[i] = dot(h[i], y);
    double scale = 1 + dot(y, hy) / sy;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            h[i][j] += (scale * s[i] * s[j] - hy[i] * s[j] - s[i] * hy[j]) / sy;
}

int main(int argc, char **argv) {
    if (argc != 1 + 2 * THROWS) {
        fprintf(stderr, "expected %d angles and then their distances\n", THROWS);
        return 2;
    }
    for (int i = 0; i < THROWS; i++) {
        angles[i] = atof(argv[1 + i]);
        measured[i] = atof(argv[1 + THROWS + i]);
    }

    double x[N] = {log(20), log(0.05)}, h[N][N] = {{0.1, 0}, {0, 0.1}}, gradient[N];
    double value = evaluate(x, gradient);
    int steps = 0;
    for (; steps < 100 && value > 1e-14; steps++) {
        double s[N], y[N], next[N], slope[N], tried = value;
        for (double length = 1; length > 1e-9; length /= 2) {
            for (int i = 0; i < N; i++) next[i] = x[i] + (s[i] = -length * dot(h[i], gradient));
            tried = evaluate(next, slope);
            if (tried <= value + 1e-4 * dot(gradient, s)) break;
        }
        for (int i = 0; i < N; i++) {
            y[i] = slope[i] - gradient[i];
            x[i] = next[i];
            gradient[i] = slope[i];
        }
        value = tried;
        update(h, s, y);
    }
    printf("after %d steps: speed %.4f drag %.6f\n", steps, exp(x[0]), exp(x[1]));
    return 0;
}
