import io

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import neurosim as ns
from neurosim import stimuli
from neurosim.compiler import native
from neurosim.units import Hz, ms, nS

LAGS = np.array([-40, -20, -10, -5, 5, 10, 20, 40])
WINDOW = stimuli.pairs(LAGS * ms, n=1)
OWN_RULE = ns.SynapseModel(
    "w : siemens\ndx/dt = -x/tau : 1 (event-driven)\ndy/dt = -y/tau : 1 (event-driven)",
    on_pre="x += 1; w -= down*y",
    on_post="y += 1; w += up*x",
    parameters={"tau": 10 * ms, "up": 0 * nS, "down": 1 * nS},
)


def window(lags, tau, up, down):
    return np.where(lags > 0, up, -down) * np.exp(-np.abs(lags) / tau)


def test_a_user_s_rule_gets_the_fit_and_the_errors_of_curve_fit(seed, monkeypatch):
    errors = np.linspace(0.02, 0.05, len(LAGS))
    measured = np.random.default_rng(seed).normal(window(LAGS, 25, 2, 0.7), errors)
    best, covariance = optimize.curve_fit(window, LAGS, measured, [25, 2, 0.7], errors, absolute_sigma=True)
    ns.apply_rule(OWN_RULE, *WINDOW)
    monkeypatch.setattr(native, "compile_to_object", lambda *_: pytest.fail("the fit compiled again"))

    experiment = ns.Experiment(*WINDOW, measured * nS, errors * nS, x=LAGS * ms)
    fit = ns.fit_rule(OWN_RULE, experiment, free=["tau", "up", "down"])
    units, deviations = {"tau": ms, "up": nS, "down": nS}, np.sqrt(covariance.diagonal())
    assert [fit.parameters[key] / unit for key, unit in units.items()] == pytest.approx(best, rel=1e-3)
    assert [fit.errors[key] / unit for key, unit in units.items()] == pytest.approx(deviations, rel=1e-2)
    assert fit.correlations == pytest.approx(covariance / np.outer(deviations, deviations), abs=1e-2)
    assert ns.apply_rule(fit.rule, *WINDOW) / nS == pytest.approx(fit.predicted[0] / nS)
    assert fit.converged
    ax = fit.plot("Lag")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Lag (ms)", "Weight change (nS)")


def test_planted_triplet_parameters_are_recovered(seed):
    factors = np.random.default_rng(seed).uniform(0.6, 1.6, 4)
    planted = {"a2_plus": 5e-3 * factors[0], "a3_plus": 8e-3 * factors[1], "a2_minus": 3.5e-3 * factors[2]}
    planted["tau_y"] = 40 * ms * factors[3]
    experiments = [
        each._replace(change=ns.apply_rule("stdp_triplet", each.pre, each.post, **planted))
        for each in ns.experiments.wang_2005()
    ]
    fit = ns.fit_rule("stdp_triplet", experiments, free=planted.keys())
    assert [fit.parameters[key] / value for key, value in planted.items()] == pytest.approx([1] * 4, rel=1e-3)
    assert len(fit.plot().get_xticklabels()) == 13


def test_sjostrom_s_data_are_fitted_as_well_as_in_the_paper():
    free = dict.fromkeys(["a2_plus", "a3_plus", "a2_minus", "a3_minus"], (0, np.inf)) | {"tau_y": None}
    fit = ns.fit_rule("stdp_triplet:cortex_full", ns.experiments.sjostrom_2001(), free)
    assert fit.first_misfit == pytest.approx(0.3416, abs=1e-4)
    assert fit.misfit < 0.33
    assert "a2_plus" in fit.at_bounds
    assert "at its bound" in repr(fit)


def test_a_time_can_start_at_zero():
    trains, options = stimuli.tetanus([5, 10, 20, 40] * Hz, 5), {"variable": "R", "wait": 0 * ms}
    changes = ns.apply_rule("tsodyks_markram", *trains, tau_facil=100 * ms, U=0.2, **options)
    fit = ns.fit_rule("tsodyks_markram", ns.Experiment(*trains, changes, 0.01), ["U", "tau_facil"], **options)
    assert (fit.parameters["U"], fit.parameters["tau_facil"] / ms) == pytest.approx((0.2, 100), rel=1e-2)


@pytest.mark.parametrize("error", [0.003, 0.0005])
def test_a_wait_is_fitted_to_a_step(error):
    pairs, options = (
        stimuli.pairs([-30, -20, -10, 0, 10, 20] * ms, 10, 5 * Hz),
        {"sigma": 0, "w": 0.5, "wait": 100 * ms},
    )
    changes = ns.apply_rule("stdp_calcium", *pairs, D=8 * ms, **options)
    fit = ns.fit_rule("stdp_calcium", ns.Experiment(*pairs, changes, error), "D", **options)
    assert fit.parameters["D"] / ms == pytest.approx(8, abs=0.15)


def test_a_global_search_leaves_a_false_valley(seed):
    rule = ns.SynapseModel("w : 1", on_pre="w += sin(k*t/ms)", parameters={"k": 0.1})
    times = np.array([3, 7, 12, 18, 25, 33])
    experiment = ns.Experiment(times[:, None] * ms, [] * ms, np.sin(0.55 * times), 0.05)
    assert ns.fit_rule(rule, experiment, {"k": (0, 0.7)}).misfit > 10
    assert ns.fit_rule(rule, experiment, {"k": (0, 0.7)}, search="global", seed=seed).parameters["k"] == pytest.approx(
        0.55
    )


def test_what_the_data_cannot_decide_has_an_infinite_error():
    fit = ns.fit_rule("stdp_triplet", ns.experiments.sjostrom_2001(), ["a3_plus", "tau_x"], w=np.ones(10), repeats=2)
    assert np.isfinite(fit.errors["a3_plus"])
    assert "tau_x = 101 ms, which the data do not determine" in repr(fit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data, ['a_pluss']", "Did you mean 'a_plus'"),
        ("data, []", "at least one parameter"),
        ("data, [['a_plus']]", "must name parameters"),
        ("data, ['nearest']", "only real numbers"),
        ("data, {'tau_plus': (1, 2)}", "bare number"),
        ("data, {'a_plus': (1, 2)}", "outside its bounds"),
        ("data, ['a_plus'], search='global'", "finite bounds"),
        ("data._replace(error=0), ['a_plus']", "every error must be positive"),
        ("data._replace(change=[1, 2]), ['a_plus']", r"change \(2,\)"),
        ("data._replace(change=np.nan), ['a_plus']", "NaN"),
        ("[([0]*ms, [5]*ms, 0.1, 0.1)], ['a_plus', 'tau_plus']", "1 measurements cannot determine 2"),
        ("[], ['a_plus']", "at least one ns.Experiment"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ns.InputError, match=message):
        eval(f"ns.fit_rule('stdp_pair', {arguments})", {**globals(), "data": ns.Experiment(*WINDOW, 0.01, 0.01)})


def test_a_table_gets_the_fit_of_curve_fit(tmp_path, seed):
    measured = np.random.default_rng(seed).normal(window(LAGS, 25, 2, 0.7), 0.03)
    best, _ = optimize.curve_fit(window, LAGS, measured, [25, 2, 0.7])
    table = pd.DataFrame({"Lag (ms)": LAGS, "pairings": 1, "change (nS)": measured, "SEM [pS]": 30, "cells": 9})
    table.to_csv(tmp_path / "window.csv", sep=";", decimal=",")
    for source in (table, tmp_path / "window.csv"):
        fit = ns.fit_rule(OWN_RULE, source, free=["tau", "up", "down"])
        assert [each / unit for each, unit in zip(fit.parameters.values(), [ms, nS, nS], strict=True)] == pytest.approx(
            best, rel=1e-3
        )
        assert fit.experiments[0].x / ms == pytest.approx(LAGS)
        assert fit.experiments[0].error / nS == pytest.approx(0.03)


def test_each_row_of_a_table_has_its_own_stimulus(tmp_path):
    (path := tmp_path / "mixed.csv").write_text(
        "label,stimulus,order,lag (ms),first gap (ms),second gap (ms),rate (Hz),change,error,checked by eye\n"
        "a,Triplets,post-pre-post,,5,15,1,0.2,0.1,yes\n"
        "b,theta bursts,,5,,,100,0.3,0.1,\n"
        "b,tetanus,,,,,50,0,0.1,no\n"
    )
    fit = ns.fit_rule("stdp_triplet", path, free="a2_plus")
    wanted = (
        stimuli.triplets("post-pre-post", 5 * ms, 15 * ms),
        stimuli.theta_bursts(lag=5 * ms),
        stimuli.tetanus(50 * Hz),
    )
    for experiment, stimulus in zip(fit.experiments, wanted, strict=True):
        assert np.array_equal(experiment.pre[0], stimulus.pre)
        assert np.array_equal(experiment.post[0], stimulus.post)
    clamps = pd.DataFrame({"stimulus": "voltage_clamp", "v (mV)": [-60, -40], "change": [-0.1, 0.1], "error": 0.1})
    assert ns.fit_rule("stdp_voltage", clamps, free="a_ltd").experiments[0].post / ns.units.mV == pytest.approx(
        [-60, -40]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lag,change,error\n10,1,1", "unit is not stated"),
        ("lag (Hz),change,error\n10,1,1", "expected a value in second"),
        ("lag (ms),change\n10,1", "a column called error"),
        ("lag (ms),% change,error\n10,25,5", "'%' is no unit"),
        ("lag (ms),change (%),error (%)\n10,125,5", "'%' is no unit"),
        ("lag (ms),rat (Hz),change,error\n10,5,1,1", "Did you mean 'rate'"),
        ("lag (ms),n,change,error\n10,5,1,1", "call it repetitions or cells"),
        ("lag (ms),rate (Hz),change,error\n10,5,1,1\n10,,1,1", "row .: the stimulus pairs needs a value for rate"),
        ("lag (ms),width (ms),change,error\n10,5,1,1", "pairs has no width"),
        ("kind,lag (ms),change,error\nbursts,10,1,1", "unknown column 'kind'"),
        ("lag (ms),change,error\n10,1,0", "row .: the error must be positive"),
        ("lag (ms),repetitions,change,error\n10,1e8,1,1", "100,000,000 spikes in all"),
    ],
)
def test_a_doubtful_table_of_experiments_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    for source in (tmp_path / "a.csv", pd.read_csv(io.StringIO(text))):
        with pytest.raises(ns.InputError, match=message):
            ns.fit_rule("stdp_pair", source, free="a_plus")
