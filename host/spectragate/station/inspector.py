"""From one part's frames to its measurement."""

from functools import partial

from spectragate.colorimetry.swatches import swatches
from spectragate.devices.head import Shot
from spectragate.imaging.meter import Meter, Reading
from spectragate.models.model import Model
from spectragate.station.calibration import Calibration
from spectragate.station.config import Config
from spectragate.station.jobs import Job
from spectragate.station.journal import Raw
from spectragate.station.records import Measurement, RegionResult, now
from spectragate.station.selection import Selection


class Inspector:
    """One model, calibration and job. A change of any of them makes a new inspector."""

    def __init__(
        self,
        config: Config,
        simulated: bool,
        selection: Selection,
        model: Model,
        calibration: Calibration,
        job: Job,
    ) -> None:
        self.calibration = calibration
        self._regions = job.regions_in(*calibration.flat.size[::-1])
        self._meter = Meter.calibrated(
            model, self._regions, calibration.flat, config.white.tile_region, job.material
        )
        self._measurement = partial(
            Measurement,
            station=config.name,
            simulated=simulated,
            lot=selection.lot,
            job=selection.job,
            material=job.material,
            model=model.id,
            calibration=calibration.record.id,
        )

    def inspect(self, shot: Shot, part: str | None) -> tuple[Measurement, Raw | None]:
        if shot.fault is not None:
            flags = (shot.fault,)
            regions = [
                RegionResult(name=r.name, verdict="invalid", flags=flags) for r in self._regions
            ]
            return self._record(part, regions), None
        reading = self._meter.measure(**shot.lit)
        raw = Raw(self._meter.photometer.channels, reading.readout.responses)
        return self._record(part, self._results(reading)), raw

    def _results(self, reading: Reading) -> list[RegionResult]:
        valid = reading.valid
        values = zip(
            reading.reflectance[valid].round(5).tolist(),
            reading.uncertainty[valid].round(3).tolist(),
            reading.lab[valid].round(3).tolist(),
            swatches(reading.reflectance[valid]),
            strict=True,
        )
        results = []
        for region, flags, measured in zip(self._regions, reading.flags, valid, strict=True):
            if not measured:
                results.append(RegionResult(name=region.name, verdict="invalid", flags=flags))
                continue
            reflectance, uncertainty, (lightness, a, b), srgb = next(values)
            results.append(
                RegionResult(
                    name=region.name,
                    reflectance=reflectance,
                    uncertainty=uncertainty,
                    L=lightness,
                    a=a,
                    b=b,
                    srgb=srgb,
                    verdict="measured",
                    flags=flags,
                )
            )
        return results

    def _record(self, part: str | None, regions: list[RegionResult]) -> Measurement:
        invalid = [region for region in regions if region.verdict == "invalid"]
        return self._measurement(
            time=now(),
            part=part,
            verdict="invalid" if invalid else "measured",
            reasons=tuple(dict.fromkeys(flag for region in invalid for flag in region.flags)),
            regions=tuple(regions),
        )
