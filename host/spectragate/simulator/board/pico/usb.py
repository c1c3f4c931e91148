"""The USB serial port as MicroPython presents it on a Pico, with a cable that can be noisy."""

import random

FIFO_BYTES = 256


class Usb:
    """Stands for sys.stdin and sys.stdout, and for their `buffer`."""

    def __init__(self, descriptor: int) -> None:
        self.cable = open(descriptor, "r+b", 0)  # noqa: SIM115 (open for as long as the process)
        self.buffer = self
        self.noise_ppm = 0
        self.stalled = False
        self.interrupt_character = 3
        self.received = b""
        self.unsent = b""

    def read(self, count: int) -> bytes:
        if len(self.received) < count:
            raise SystemExit("the firmware waited for the host to write")
        data, self.received = self.received[:count], self.received[count:]
        return data

    def write(self, data: bytes) -> None:
        if len(self.unsent) + len(data) > FIFO_BYTES:
            raise SystemExit("the firmware waited for the host to read")
        self.unsent += data

    def receive(self) -> None:
        data = self._garble(self.cable.read(FIFO_BYTES) or b"")
        if self.interrupt_character >= 0 and bytes([self.interrupt_character]) in data:
            raise KeyboardInterrupt
        self.received += data

    def flush(self) -> bool:
        """Pass on what the host has room for. True if that made room in a full FIFO."""
        if self.stalled or not self.unsent:
            return False
        was_full = len(self.unsent) == FIFO_BYTES
        data = self._garble(self.unsent)
        self.unsent = data[self.cable.write(data) or 0 :]
        return was_full and not self.unsent

    def _garble(self, data: bytes) -> bytes:
        if not self.noise_ppm:
            return data
        garbled = bytearray()
        for byte in data:
            if random.randrange(1_000_000) >= self.noise_ppm:
                garbled.append(byte)
            else:
                junk = random.getrandbits(8)
                garbled.extend(bytes(random.choice([[], [junk], [junk, byte]])))
        return bytes(garbled)
