"""Ed25519 keys, as PEM files."""

import os
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from spectragate.errors import InputError

Trusted = dict[str, Ed25519PublicKey]  # by `key_id`


def key_id(key: Ed25519PublicKey) -> str:
    return key.public_bytes_raw().hex()


def generate_key(path: Path) -> Path:
    """Write a private key that only its owner can read, and give the path of its public half."""
    public_path = path.with_name(f"{path.name}.pub")
    if taken := [place for place in (path, public_path) if os.path.lexists(place)]:
        raise InputError(f"{taken[0]} exists, and a key is never overwritten; choose another name")
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    for place, content, mode in ((path, private, 0o600), (public_path, public, 0o644)):
        with os.fdopen(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    return public_path


def load_private_key(path: Path) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := pem.load_pem_private_key(path.read_bytes(), None), Ed25519PrivateKey):
            return key
    raise InputError(f"{path} is not an unencrypted private Ed25519 key; `keygen` makes one")


def load_trusted(place: Path) -> tuple[Trusted, list[str]]:
    """The keys in a folder, and the names of the files that hold none."""
    trusted, unusable = {}, []
    for path in sorted(place.glob("[!.]*.pub")):
        key = None
        with suppress(OSError, ValueError, UnsupportedAlgorithm):
            key = pem.load_pem_public_key(path.read_bytes())
        if isinstance(key, Ed25519PublicKey):
            trusted[key_id(key)] = key
        else:
            unusable.append(path.name)
    return trusted, unusable
