"""Plots drawn on several threads leave Matplotlib's settings unchanged."""

import threading

import matplotlib

from daskcluster.plot.figures import panels


def test_overlapping_figures_restore_rc_params():
    expected = dict(matplotlib.rcParams.copy())
    second_entered, first_exited = threading.Event(), threading.Event()

    def draw_second_figure():
        with panels(1, (1, 1), None):
            second_entered.set()
            first_exited.wait()

    thread = threading.Thread(target=draw_second_figure, daemon=True)
    with panels(1, (1, 1), None):
        thread.start()
        second_entered.wait(0.3)  # Times out if `panels` excludes the second thread.
    first_exited.set()
    thread.join()
    assert dict(matplotlib.rcParams.copy()) == expected
