# %% [markdown]
# # Fitting a simulation with its gradient
#
# An epidemic spreads along a chain of towns. We recover its three rates from noisy counts of cases.
# The simulation is plain loops that update arrays in place, and Lanefold differentiates it as it
# stands.
#
# This needs SciPy and Matplotlib. Run it as a script, or cell by cell in an editor.

# %%
import time

import lanefold as lf
import matplotlib.pyplot as plt
import numpy as np
import scipy.optimize

TOWNS, PEOPLE, DAYS, STEPS_A_DAY = 40, 3000, 120, 10


@lf.kernel
def simulate(rates):
    """The share of each town that falls ill on each day."""
    infection, recovery, travel = rates
    healthy, ill = np.ones(TOWNS), np.zeros(TOWNS)
    healthy[0], ill[0] = 0.99, 0.01
    cases = np.zeros((DAYS, TOWNS))
    for day in range(DAYS):
        for _ in range(STEPS_A_DAY):
            exposure = ill.copy()
            exposure[1:] += travel * ill[:-1]
            exposure[:-1] += travel * ill[1:]
            for town in range(TOWNS):
                new = infection * healthy[town] * exposure[town] / STEPS_A_DAY
                healthy[town] -= new
                ill[town] += new - recovery * ill[town] / STEPS_A_DAY
                cases[day, town] += new
    return cases


# %% [markdown]
# These stand in for real counts: a simulation with known rates, and noise.

# %%
true_rates = np.array([0.5, 0.15, 0.1])
observed = np.random.default_rng(0).poisson(simulate(true_rates) * PEOPLE) / PEOPLE

# %% [markdown]
# `lf.value_and_grad` gives what SciPy asks for with `jac=True`. The fit is to the running
# totals, and of the rates' logarithms, so that they stay positive.


# %%
@lf.value_and_grad
def misfit(log_rates, observed):
    errors = simulate(np.exp(log_rates)) - observed
    return np.sum(np.cumsum(errors, axis=0) ** 2)


guess = np.log([0.8, 0.3, 0.3])
misfit(guess, observed)  # compiles
start = time.perf_counter()
fit = scipy.optimize.minimize(misfit, guess, args=(observed,), jac=True)
rates = np.exp(fit.x)
print(f"{fit.nfev} gradients in {1e3 * (time.perf_counter() - start):.0f} ms")
print("true  ", true_rates)
print("fitted", rates.round(2))

# %%
fitted = simulate(rates)
for colour, town in enumerate((0, 10, 20)):
    plt.plot(observed[:, town], ".", color=f"C{colour}", alpha=0.4)
    plt.plot(fitted[:, town], color=f"C{colour}", label=f"town {town}")
plt.xlabel("day")
plt.ylabel("share that falls ill")
plt.legend()
plt.savefig("epidemic.png")
print("The plot is in epidemic.png")
