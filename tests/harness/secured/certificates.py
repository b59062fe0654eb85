"""Certificates and key stores, made by openssl and keytool as a user would make them."""

import ssl
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from tests.harness.ports import LOOPBACK

LOCAL_NAMES = f"DNS:localhost,IP:{LOOPBACK}"
_SERIALS = count(1)


def run_tool(*command: str | Path, stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr).decode(errors='replace')}")
    return done.stdout


def keytool(*arguments: str | Path) -> None:
    # The locale decides how Java reads a password that is not ASCII.
    run_tool("env", "LC_ALL=C.UTF-8", "keytool", "-J-XX:TieredStopAtLevel=1", "-noprompt", *arguments)


@dataclass(frozen=True)
class Certificate:
    """A key and its certificate, as PEM files. One that is an authority can issue others."""

    path: Path
    key: Path
    issuers: tuple[Path, ...] = ()

    @classmethod
    def authority(cls, folder: Path, name: str) -> Self:
        made = cls(folder / f"{name}.crt", folder / f"{name}.key")
        run_tool("openssl", "req", "-x509", *made._new_key(name, "ec"), "-days", "2", "-out", made.path)
        return made

    def issue(
        self, name: str, hosts: str = LOCAL_NAMES, *, days: int = 2, is_authority: bool = False, kind: str = "ec"
    ) -> "Certificate":
        """With `days=0` it is valid only in the second it was made."""
        folder = self.path.parent
        made = Certificate(folder / f"{name}.crt", folder / f"{name}.key", (self.path, *self.issuers))
        extension = "basicConstraints=critical,CA:TRUE" if is_authority else f"subjectAltName={hosts}"
        request = run_tool("openssl", "req", "-new", *made._new_key(name, kind), "-addext", extension)
        signing = ["-CA", str(self.path), "-CAkey", str(self.key), "-set_serial", str(next(_SERIALS))]
        options = ["-days", str(days), "-copy_extensions", "copy", "-out", str(made.path)]
        run_tool("openssl", "x509", "-req", *signing, *options, stdin=request)
        return made

    def _new_key(self, name: str, kind: str) -> list[str]:
        key = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if kind == "ec" else ["rsa:2048"]
        return ["-newkey", *key, "-nodes", "-keyout", str(self.key), "-subj", f"/CN={name}"]

    def pem(self) -> Path:
        """The key, then the chain without its root."""
        path = self.path.with_suffix(".pem")
        path.write_text("".join(part.read_text() for part in (self.key, self.path, *self.issuers[:-1])))
        return path

    def encrypted_key(self, password: str, *options: str) -> Path:
        path = self._store("key", *options)
        run_tool("openssl", "pkey", "-in", self.key, "-aes256", "-passout", f"pass:{password}", "-out", path, *options)
        return path

    def pkcs12(self, password: str, *options: str) -> Path:
        path = self._store("p12", *options)
        output = ["-name", "client", "-passout", f"pass:{password}", "-out", str(path)]
        run_tool("openssl", "pkcs12", "-export", "-in", self.pem(), *output, *options)
        return path

    def java_key_store(self, kind: str, password: str, key_password: str) -> Path:
        path = self._store(f"keystore.{kind.lower()}")
        source = ["-srckeystore", str(self.pkcs12("in-transit", "-iter", "1")), "-srcstorepass", "in-transit"]
        target = ["-destkeystore", str(path), "-deststoretype", kind, "-deststorepass", password]
        keytool("-importkeystore", *source, "-srcalias", "client", *target, "-destkeypass", key_password)
        return path

    def java_trust_store(self, kind: str, password: str) -> Path:
        path = self._store(f"truststore.{kind.lower()}")
        keytool("-importcert", "-file", self.path, "-keystore", path, "-storetype", kind, "-storepass", password)
        return path

    def server_context(self, clients_of: "Certificate | None" = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pem())
        if clients_of is not None:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(clients_of.path)
        return context

    def _store(self, suffix: str, *options: str) -> Path:
        return self.path.with_name(f"{self.path.stem}{''.join(options)}-store.{suffix}")
