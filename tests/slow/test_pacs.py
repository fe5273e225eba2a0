"""The exported DICOM, before a validator and in a PACS of the test's own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from erf_lightning.cli.main import erf
from tests.forms import FORMS
from tests.support import run

pytestmark = pytest.mark.slow


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert found, f"install {name} to run the PACS tests"
    return found


def exported(scan, out="out", *more):
    assert run(erf, "predict", scan, "--export", "dicom", "--out", out, "--workers", 0, *more).status == 0
    files = sorted(Path(out, "dicom").glob("*/*"))
    assert len(files) == 9
    return files


def errors(file):
    said = subprocess.run([program("dciodvfy"), file], capture_output=True, text=True).stderr.splitlines()
    assert {"SCImage", "KeyObjectSelectionDocument"} & set(said), said  # it knew what the file was
    return [line for line in said if "Error" in line]


@pytest.mark.parametrize("name", ["clean", "enhanced", "gantry_tilt", "oblong_pixels", "implicit_vr"])
def test_the_validator_finds_no_error(forms, name):
    assert [error for file in exported(forms / name / FORMS[name][1]) for error in errors(file)] == []


def test_the_validator_finds_no_error_with_a_real_scan_and_a_model(real, ckpt):
    assert [error for file in exported(real / "scans/covid-1", "out", "--ckpt", ckpt) for error in errors(file)] == []


@pytest.fixture
def orthanc(tmp_path):
    """A function that asks it by its REST interface, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"HttpPort": port, "RemoteAccessAllowed": False, "DicomServerEnabled": False}
    settings |= dict.fromkeys(["StorageDirectory", "IndexDirectory"], str(tmp_path / "pacs"))
    Path("orthanc.json").write_text(json.dumps(settings))

    def ask(path, data=None):
        request = Request(f"http://127.0.0.1:{port}/{path}", data, {"Content-Type": "application/dicom"})
        with build_opener(ProxyHandler({})).open(request, timeout=30) as answer:
            return json.load(answer)

    with subprocess.Popen([program("Orthanc"), "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    ask("system")
                    break
                time.sleep(0.1)
            yield ask
        finally:
            server.kill()


def test_a_pacs_files_them_in_the_sources_study_and_a_second_export_adds_nothing(orthanc, forms):
    def send(files):
        return {orthanc("instances", file.read_bytes())["Status"] for file in files}

    assert send((forms / "clean").iterdir()) == send(exported(forms / "clean")) == {"Success"}
    shutil.copytree(forms / "clean", "elsewhere")
    assert send(exported("elsewhere", "second")) == {"AlreadyStored"}
    (study,) = orthanc("studies")
    series = {each["MainDicomTags"]["Modality"]: len(each["Instances"]) for each in orthanc(f"studies/{study}/series")}
    assert (series, len(orthanc("patients"))) == ({"CT": 36, "KO": 1, "OT": 8}, 1)
