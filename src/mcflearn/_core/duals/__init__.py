"""Objectives in the form that dual coordinate descent works on: sparse rows, in float32.

Setting the gradient to zero gives, for a loss ``l(a, v)`` of a row's shortfall and variance,

    w_d = z_d / D_d,    z_d = sum_n beta_n y_n x_nd,    D_d = penalty_d + sum_n pi_n Var[x_nd]

with ``beta = dl/da`` and ``pi = 2 dl/dv``. A dual holds each row's beta and pi, and keeps z and D
equal to those sums. Under a loss on cumulants, a row adds the parabola that touched its K's at its
last visit instead.

The intercept is a feature that every row has. It is penalised for leaving a centre, and the centre
follows it after each pass, so that no penalty is left at the end (the proximal point method).
"""
