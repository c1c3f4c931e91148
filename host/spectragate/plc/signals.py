"""The map: every value that a PLC reads or writes, with its Modbus register and its OPC UA name."""

import math
from typing import Any, Literal, NamedTuple

MAP_VERSION = 1  # it rises if a signal moves or changes its meaning, and not when one is added
MOST_ALARMS = 8
FIRST_REGION, REGION_REGISTERS = 1000, 25  # five regions fill one read

Kind = Literal["Boolean", "UInt16", "UInt32", "Float", "String"]
Values = dict[str, Any]  # by the signals' names


class Signal(NamedTuple):
    register: int
    name: str  # its path under Objects/Spectragate
    kind: Kind
    meaning: str
    length: int = 1  # of an array; for text, the most bytes that Modbus has room for

    @property
    def registers(self) -> int:
        if self.kind == "String":
            return self.length // 2
        return self.length * (2 if self.kind in ("UInt32", "Float") else 1)

    @property
    def is_array(self) -> bool:
        return self.length > 1 and self.kind != "String"

    @property
    def blank(self) -> Any:
        """What it holds when there is nothing to say."""
        one = {"Boolean": False, "Float": math.nan, "String": ""}.get(self.kind, 0)
        return [one] * self.length if self.is_array else one


def _colour(first: int, folder: str = "") -> list[Signal]:
    meanings = {
        "L": "L\\*",
        "a": "a\\*",
        "b": "b\\*",
        "dL": "Part less standard",
        **dict.fromkeys(("da", "db", "dC", "dH"), "The same"),
    }
    return [
        Signal(first + 2 * place, folder + name, "Float", meaning)
        for place, (name, meaning) in enumerate(meanings.items())
    ]


# The first 125 registers hold all that a PLC needs in each scan, so that one read gives it whole.
OUTPUTS = (
    Signal(0, "MapVersion", "UInt16", f"{MAP_VERSION}"),
    Signal(1, "Heartbeat", "UInt16", "Counts four times a second while the measuring loop turns"),
    Signal(2, "State", "UInt16", "The station's state. Only 2 takes parts and gives verdicts"),
    Signal(3, "JobNumber", "UInt16", "The selected job's `number`, or 0 if it has none"),
    Signal(4, "LastPart/Seq", "UInt32", "The part's number in the journal"),
    Signal(6, "LastPart/Verdict", "UInt16", "Its verdict while that is fresh, and otherwise 0"),
    Signal(7, "LastPart/RecordedVerdict", "UInt16", "Its verdict in the journal, fresh or not"),
    Signal(8, "LastPart/Reason", "UInt16", "Its first reason, or 0"),
    Signal(9, "LastPart/JobNumber", "UInt16", "The job that judged it"),
    Signal(10, "LastPart/PartNumber", "UInt32", "Its id if that is a plain number, or else 0"),
    Signal(12, "LastPart/JournalId", "UInt32", "With `Seq`, it names one part for ever"),
    Signal(14, "LastPart/DeltaE", "Float", "The ΔE that decided the verdict"),
    Signal(16, "LastPart/DeltaEBound", "Float", "Its `dE_uncertainty`"),
    Signal(18, "LastPart/Tolerance", "Float", "The job's limit for it"),
    *_colour(20, "LastPart/"),
    Signal(36, "LastPart/HeightMm", "Float", "As the station was told it"),
    Signal(38, "LastPart/TemperatureC", "Float", "The same"),
    Signal(40, "LastPart/Region", "UInt16", "The region that ΔE and colour come from, from 1"),
    Signal(41, "LastPart/RegionCount", "UInt16", "How many regions it has"),
    Signal(42, "Results/Waiting", "UInt32", "Results to acknowledge, with the one shown"),
    Signal(44, "Results/Lost", "UInt32", "Results that left the journal before their turn"),
    Signal(46, "Results/Overrun", "Boolean", "Too many have waited, or some were lost"),
    Signal(47, "Command/NextId", "UInt16", "The id to give the next command"),
    Signal(48, "Command/Id", "UInt16", "The command that the next four are about"),
    Signal(49, "Command/Executing", "Boolean", "It has been taken, and is not over"),
    Signal(50, "Command/Done", "Boolean", "It has succeeded"),
    Signal(51, "Command/Failed", "Boolean", "It has failed"),
    Signal(52, "Command/Error", "UInt16", "Why it has failed, or 0"),
    Signal(53, "AlarmCount", "UInt16", "How many alarms stand"),
    Signal(54, "Alarms", "UInt16", "Their numbers, errors first, and then 0", MOST_ALARMS),
    Signal(62, "Counts/Pass", "UInt32", "Parts with this verdict since the daemon started"),
    Signal(64, "Counts/Fail", "UInt32", "The same"),
    Signal(66, "Counts/Unsure", "UInt32", "The same"),
    Signal(68, "Counts/Invalid", "UInt32", "The same"),
    Signal(70, "Counts/Measured", "UInt32", "The same"),
    Signal(72, "Counts/Missed", "UInt32", "Parts that went by unmeasured, and so have no result"),
    Signal(74, "Counts/GatePassed", "UInt32", "Parts that the gate let through"),
    Signal(76, "Counts/GateRejected", "UInt32", "Measured parts that it did not"),
    Signal(78, "JournalId", "UInt32", "It is new at each start of the daemon"),
    Signal(80, "LastPart/PartId", "String", "The part's id", 64),
    Signal(112, "Simulated", "Boolean", "The station's devices are simulated"),
    Signal(113, "PartIds/Waiting", "UInt16", "Ids that wait for their parts"),
    Signal(114, "PartIds/Dropped", "UInt32", "Ids that no part will get, since the daemon started"),
    Signal(128, "LastPart/Lot", "String", "The part's lot", 64),
    Signal(160, "Lot", "String", "The open lot", 64),
    Signal(192, "Job", "String", "The selected job's name", 64),
    Signal(224, "Command/Message", "String", "Why the command has failed, in words", 240),
    Signal(400, "Test/Integer", "UInt32", "Always 123456789, to check the word order"),
    Signal(402, "Test/Float", "Float", "Always 1234.5"),
    Signal(404, "Test/Text", "String", "Always `ABCD`", 4),
)
CONSTANTS: Values = {
    "MapVersion": MAP_VERSION,
    "Test/Integer": 123456789,
    "Test/Float": 1234.5,
    "Test/Text": "ABCD",
}

# The id comes last, so that a PLC that writes in pieces has written the arguments before it.
INPUTS = (
    Signal(500, "Control/Heartbeat", "UInt16", "Any value that keeps changing, for the watchdog"),
    Signal(502, "Control/AckSeq", "UInt32", "The `Seq` of the result that the PLC has taken"),
    Signal(504, "Control/AckJournalId", "UInt32", "Its `LastPart/JournalId`. 0 stands for any"),
    Signal(510, "Control/Command", "UInt16", "The command's code"),
    Signal(511, "Control/JobNumber", "UInt16", "The job to select"),
    Signal(512, "Control/Reopen", "Boolean", "Add to a lot whose name has been used"),
    Signal(514, "Control/HasHeight", "Boolean", "`HeightMm` holds a reading"),
    Signal(515, "Control/HasTemperature", "Boolean", "`TemperatureC` holds a reading"),
    Signal(516, "Control/HeightMm", "Float", "The part's surface over the white plate's"),
    Signal(518, "Control/TemperatureC", "Float", "The part's temperature"),
    Signal(520, "Control/LotNumber", "UInt32", "The lot, if `Lot` is empty. 0 is none"),
    Signal(522, "Control/PartNumber", "UInt32", "The part's id, if `PartId` is empty. 0 is none"),
    Signal(524, "Control/Lot", "String", "The lot's name", 64),
    Signal(556, "Control/PartId", "String", "The part's id", 64),
    Signal(588, "Control/CommandId", "UInt16", "A new id runs the command. 0 runs nothing"),
)

# One region. Its registers count from the region's first.
REGION = (
    Signal(0, "Seq", "UInt32", "The part that it belongs to, or 0 if there is no such region"),
    Signal(2, "Verdict", "UInt16", "As for the part"),
    Signal(3, "RecordedVerdict", "UInt16", "The same"),
    Signal(4, "Reason", "UInt16", "Its first flag, or 0"),
    Signal(5, "DeltaE", "Float", "Under the job's first illuminant"),
    Signal(7, "DeltaEBound", "Float", "Its `dE_uncertainty`"),
    *_colour(9),
)
