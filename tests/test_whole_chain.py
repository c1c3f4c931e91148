"""A trigger edge, MicroPython, pyserial, GenTL, harvesters, the daemon, Mosquitto, a subscriber."""

import signal

import numpy as np

from spectragate.colorimetry.agreement import colour_errors
from spectragate.lighting.fitting import fit_lights
from spectragate.simulator.samples import belt_samples, training_samples
from spectragate.simulator.scenes import WHITE_PLATE, Chart, Part
from spectragate.spectra.writing import write_csv, write_lights, write_spectra
from tests.rig.mosquitto import Mosquitto, Subscriber
from tests.rig.support import wait_for
from tests.rig.wired import Wired


def commission(rig, cli, tmp_path):
    """With the commands that an integrator types."""
    chart, station = Chart(training_samples(), 10, 14), rig.folder.root
    lights, regions, lab = (tmp_path / f"{name}.csv" for name in ("lights", "regions", "lab"))
    responses, model = tmp_path / "responses.csv", tmp_path / "line1.model"
    write_lights(lights, fit_lights(rig.booth.led_spectra, ["A", "D90"]).lights)
    write_spectra(lab, chart.reference)
    boxes = [[r.name, r.x, r.y, r.width, r.height] for r in chart.regions(rig.booth.size)]
    write_csv(regions, ["name", "x", "y", "width", "height"], boxes)
    for scene, *command in [
        (WHITE_PLATE, "standardize", station, "--lights", lights),
        (chart, "capture", station, "--lights", lights, "--regions", regions, "-o", responses),
        (None, "train", responses, lab, "-o", model),
        (None, "model", "install", station, model),
    ]:
        with rig.stage.holding(scene):
            outcome = cli(*command)
        assert outcome.code == 0, outcome.err


def test_a_part_at_the_sensor_reaches_a_subscriber_as_its_own_spectrum(tmp_path, cli):
    with (
        Mosquitto(tmp_path / "broker") as broker,
        Subscriber(broker) as subscriber,
        Wired(tmp_path, {"pixel_format": "BayerGB12p"}, mqtt={"broker": broker.url}) as rig,
        rig.daemon() as daemon,
    ):
        wait_for(lambda: any(s["state"] == "waiting" for s in subscriber.heard("status")))
        commission(rig, cli, tmp_path)
        parts = belt_samples(rig.booth.settings).reflectance[:12]
        for number, reflectance in enumerate(parts, 1):
            if number == 5:
                rig.camera.fail_next(None, "dropped")
            rig.send(None, Part(reflectance))
            heard = subscriber.wait("measurement", number)

        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait() == 0
        assert not any(rig.board.light_now())
        assert not rig.board.outputs_now()["ready"]
        wait_for(lambda: subscriber.heard("status")[-1]["state"] == "stopped")

    assert [message["seq"] for message in heard] == list(range(1, 13))
    assert {message["simulated"] for message in heard} == {False}
    spoilt = heard.pop(4)
    assert (spoilt["verdict"], spoilt["reasons"]) == ("invalid", ["frame_lost"])
    assert spoilt["regions"][0]["reflectance"] is None
    measured = np.array([message["regions"][0]["reflectance"] for message in heard])
    errors = colour_errors(measured, np.delete(parts, 4, axis=0))
    assert errors.mean() < 0.6
    assert errors.max() < 2
