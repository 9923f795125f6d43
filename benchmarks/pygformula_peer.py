"""pygformula's survival example, with 20 bootstraps. Run as a script on a CSV file, it prints seconds and curves."""

import contextlib
import io
import json
import sys
import time
import types

import matplotlib
import pandas as pd

# The 1.2.0 wheel lacks version.py, and its plots ask for a Qt backend when imported.
sys.modules["pygformula.version"] = types.SimpleNamespace(__version__="1.2.0")
matplotlib.use("Agg")
matplotlib.use = lambda *_, **__: None

from pygformula import ParametricGformula  # noqa: E402
from pygformula.interventions import static  # noqa: E402


def when_l1(new_df, pool, int_var, time_name, t):
    now = new_df[time_name] == t
    new_df.loc[now, int_var] = new_df.loc[now, "L1"]


STRATEGIES = ["never", "always", "dynamic"]

start = time.process_time()
with contextlib.redirect_stdout(io.StringIO()):
    model = ParametricGformula(
        obs_data=pd.read_csv(sys.argv[1]),
        id="id",
        time_name="t0",
        time_points=7,
        int_descript=STRATEGIES,
        Intervention1_A=[static, [0] * 7],
        Intervention2_A=[static, [1] * 7],
        Intervention3_A=[when_l1],
        ref_int=1,
        covnames=["L1", "L2", "A"],
        covtypes=["binary", "bounded normal", "binary"],
        covmodels=[
            "L1 ~ lag1_A + lag1_L1 + lag1_L2 + L3 + t0",
            "L2 ~ lag1_A + L1 + lag1_L1 + lag1_L2 + L3 + t0",
            "A ~ lag1_A + L1 + L2 + L3 + t0",
        ],
        basecovs=["L3"],
        outcome_name="Y",
        ymodel="Y ~ L1 + L2 + L3 + A + lag1_A + t0",
        outcome_type="survival",
        nsamples=20,
    )
    model.fit()
elapsed = time.process_time() - start
columns = ["g-form risk (NICE-parametric)", "Risk 95% lower bound", "Risk 95% upper bound"]
table = model.boot_table.sort_values("t0")
curves = {name: table.loc[table.Intervention == name, columns].astype(float).to_numpy().tolist() for name in STRATEGIES}
print(json.dumps({"seconds": elapsed, "curves": curves}))
