"""A real MIT Kerberos KDC on loopback."""

import shutil
import socket
import subprocess
from pathlib import Path
from typing import Self

from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.secured.certificates import run_tool
from tests.harness.waiting import wait_until

REALM = "TEST.LOCAL"


def _program(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if found is None:
        raise FileNotFoundError(f"the Kerberos tests need {name}: apt-get install krb5-kdc krb5-admin-server krb5-user")
    return found


def client_configuration(kdc_address: str) -> str:
    """It asks DNS for nothing."""
    return f"""[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
{REALM} = {{
  kdc = {kdc_address}
}}
"""


class Kdc:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        [self._port] = free_ports(1)
        address = f"{LOOPBACK}:{self._port}"
        self.configuration = folder / "krb5.conf"
        self.configuration.write_text(client_configuration(address))
        profile = folder / "kdc.conf"
        profile.write_text(
            f"[kdcdefaults]\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n"
            f"[realms]\n{REALM} = {{\ndatabase_name = {folder}/principal\nkey_stash_file = {folder}/stash\n}}\n"
            f"[logging]\nkdc = FILE:{folder}/kdc.log\n"
        )
        self._with_environment = ["env", f"KRB5_CONFIG={self.configuration}", f"KRB5_KDC_PROFILE={profile}"]

    def __enter__(self) -> Self:
        self._run("kdb5_util", "create", "-s", "-P", "master", "-r", REALM)
        self._process = subprocess.Popen(
            [*self._with_environment, _program("krb5kdc"), "-n"], stderr=subprocess.DEVNULL
        )
        try:
            wait_until(self._listens, "the KDC to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def add(self, principal: str, *options: str) -> None:
        self._run("kadmin.local", "addprinc", "-randkey", *options, principal)

    def new_key(self, principal: str, keytab_name: str) -> Path:
        """Adds a new key to the keytab. The principal's earlier keys no longer work."""
        keytab = self._folder / keytab_name
        self._run("kadmin.local", "ktadd", "-k", str(keytab), principal)
        return keytab

    def kinit(self, principal: str, keytab: Path, cache: Path) -> None:
        self._run("kinit", "-k", "-t", str(keytab), "-c", str(cache), principal)

    def _run(self, name: str, *arguments: str) -> None:
        run_tool(*self._with_environment, _program(name), *arguments)

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self._port)) == 0
