"""More packages, as in workloads.py. Run them with `compare.py --cases more_workloads`."""

# ruff: noqa: B023

import numpy as np
from workloads import PACKAGES, package, rng

PACKAGES.clear()  # of those in workloads.py


@package("vectorbt")
def _():
    import pandas as pd
    import vectorbt as vbt

    days = pd.date_range("2020-01-01", periods=200)
    price = pd.DataFrame(100 * np.exp(rng.normal(0, 0.02, (200, 2)).cumsum(0)), days)
    fast, slow = price.rolling(5).mean(), price.rolling(20).mean()
    yield lambda: vbt.MA.run(price, [5, 10], ewm=True).ma
    yield lambda: (vbt.RSI.run(price).rsi, vbt.BBANDS.run(price).upper)
    yield lambda: (price.vbt.rolling_std(7), fast.vbt.crossed_above(slow))
    yield lambda: price.pct_change().vbt.returns.sharpe_ratio()
    yield lambda: price.vbt.drawdowns.max_drawdown()
    yield lambda: vbt.Portfolio.from_orders(price, rng.normal(size=(200, 2))).value()

    def backtest():
        made = vbt.Portfolio.from_signals(price, fast > slow, fast < slow, fees=0.001, sl_stop=0.05)
        return made.total_return(), made.trades.pnl.sum(), made.trades.win_rate()

    yield backtest
    yield lambda: pd.DataFrame.vbt.signals.generate_random((30, 2), n=3, seed=1)


@package("datashader")
def _():
    import datashader as ds
    import pandas as pd
    import xarray as xr

    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("xyz"))
    frame["kind"] = pd.Categorical(rng.integers(0, 3, 300))
    canvas = ds.Canvas(24, 16)
    grid = xr.DataArray(rng.random((9, 12)), {"y": np.arange(9.0), "x": np.arange(12.0)}, name="z")
    for summary in (ds.count(), ds.mean("z"), ds.by("kind", ds.max("z"))):
        yield lambda: canvas.points(frame, "x", "y", summary)
    yield lambda: canvas.line(frame, "x", "y")
    yield lambda: canvas.line(frame[:20], "x", "y", ds.sum("z"), line_width=2)
    yield lambda: canvas.area(frame.sort_values("x"), "x", "y")
    yield lambda: (canvas.raster(grid), canvas.quadmesh(grid, "x", "y"))
    yield lambda: ds.tf.spread(ds.tf.shade(canvas.points(frame, "x", "y")), 1)


@package("pyts")
def _():
    from pyts import approximation, classification, decomposition, image, metrics, transformation

    x, y = rng.normal(size=(8, 40)), np.arange(8) % 2
    for method in ("classic", "itakura", "fast"):
        yield lambda: metrics.dtw(x[0], x[1], method=method)
    yield lambda: approximation.SymbolicAggregateApproximation(alphabet="ordinal").transform(x)
    yield lambda: image.GramianAngularField(10).transform(x)
    yield lambda: image.MarkovTransitionField(10).transform(x)
    yield lambda: decomposition.SingularSpectrumAnalysis(5, 2).transform(x)
    yield lambda: transformation.ROCKET(10, random_state=0).fit_transform(x)
    yield lambda: transformation.ShapeletTransform(3, "anova", [30]).fit_transform(x, y)
    yield lambda: classification.BOSSVS(window_size=12).fit(x, y).decision_function(x)


@package("galois")
def _():
    import galois

    small, prime = galois.GF(2**8), galois.GF(31)
    a, b = rng.integers(1, 31, (2, 4, 4))
    for field in (small, prime):
        yield lambda: (field(a) * field(b) + field(a) / field(b), field(a) ** 5)
        yield lambda: (field(a) @ field(b), np.linalg.inv(field(a)))
    yield lambda: np.multiply.reduce(small(a))
    yield lambda: divmod(galois.Poly(a.ravel(), prime), galois.Poly(b[0], prime))[0].coeffs
    yield lambda: galois.ntt([1, 2, 3, 4])

    def corrected():
        code = galois.ReedSolomon(15, 9)
        word = code.encode(code.field(np.arange(9)))
        word[3] = 7
        return code.decode(word)

    yield corrected


@package("pysheds")
def _():
    from affine import Affine
    from pysheds.grid import Grid
    from pysheds.sview import Raster, ViewFinder

    heights = rng.random((30, 30)) + np.add.outer(np.arange(30), np.arange(30)) / 5
    view = ViewFinder(Affine(1, 0, 0, 0, -1, 30), heights.shape, nodata=np.float64(-1))
    land, grid, made = Raster(heights, view), Grid(view), {}
    yield lambda: made.setdefault("filled", grid.fill_depressions(grid.fill_pits(land)))
    yield lambda: made.setdefault("flows", grid.flowdir(grid.resolve_flats(made["filled"])))
    yield lambda: grid.catchment(2, 2, made["flows"], xytype="index")
    yield lambda: grid.flowdir(land, routing="dinf")


@package("interpolation")
def _():
    from interpolation import interp, splines

    axis, values, points = np.linspace(0, 1, 8), rng.random((8, 8)), rng.random((20, 2))
    grid = splines.UCGrid((0.0, 1.0, 8), (0.0, 1.0, 8))
    yield lambda: interp(axis, values[0], points[:, 0].copy())
    yield lambda: interp(axis, axis, values, points)
    yield lambda: splines.eval_linear(grid, values, points)
    yield lambda: splines.eval_linear(splines.CGrid(axis**2, axis), values, points[0])
    yield lambda: splines.eval_cubic(grid, splines.filter_cubic(grid, values), points)


@package("fast_hdbscan")
def _():
    import fast_hdbscan

    x = rng.normal(size=(150, 2)) + 6 * rng.integers(0, 2, (150, 2))
    yield lambda: fast_hdbscan.HDBSCAN(min_cluster_size=8).fit(x).probabilities_


@package("disba")
def _():
    import disba

    layers = np.array([[10, 7.0, 3.5, 2.0], [10, 6.8, 3.4, 2.0], [10, 8.0, 4.0, 2.0]]).T
    periods = np.logspace(0, 2, 12)
    yield lambda: disba.PhaseDispersion(*layers)(periods).velocity
    yield lambda: disba.GroupDispersion(*layers)(periods, wave="love").velocity
    yield lambda: disba.PhaseSensitivity(*layers)(20.0).kernel
