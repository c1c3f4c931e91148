import pytest
from msgspec.structs import replace

from spectragate.errors import InputError
from spectragate.inspection.job import Job, LabStandard
from spectragate.inspection.standards import standard_for
from spectragate.models.correction.fitting import fit_correction
from spectragate.spectra.tables import Conditions
from tests.inspection.support import GOOD, REGIONS, model
from tests.models.correction.instruments import glossier
from tests.models.imager import paints

EXCLUDED, INCLUDED = Conditions(specular="excluded"), Conditions(specular="included")


def test_a_standard_must_be_measured_as_its_material_was_and_not_as_the_chart():
    gloss = replace(fit_correction(paints(8), glossier(paints(8)), "surface"), reference=INCLUDED)
    corrected = replace(model(), conditions=EXCLUDED).with_correction("lacquer", gloss)

    def standard(conditions):
        job = Job(material="lacquer", standards=(LabStandard("navy", tuple(GOOD), conditions),))
        return standard_for(corrected, job, REGIONS, None)

    assert standard(INCLUDED).name == "navy"
    with pytest.raises(InputError, match="the material 'lacquer' with specular included"):
        standard(EXCLUDED)
