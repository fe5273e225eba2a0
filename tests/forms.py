"""One clean series, saved in the 62 forms in which scans reach a reader.

Each form says what a reader owes: `same` (the voxels of `clean`), `same+warning`, `close` (small
differences are inherent), `two` (two scans are present) or `refuse`.
"""

import struct
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import imagecodecs
import numpy as np
import SimpleITK as sitk
from PIL import Image
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

Expect = Literal["same", "same+warning", "close", "two", "refuse"]
Writer = Callable[["Scan", Path], None]
FORMS: dict[str, tuple[Expect, str, Writer]] = {}
TAGS: dict[str, Any] = dict(
    SOPClassUID=uid.CTImageStorage,
    Modality="CT",
    ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
    PatientName="Example^Alex",
    PatientID="EXAMPLE1",
    PatientBirthDate="19700101",
    PatientSex="O",
    StudyDate="20000101",
    StudyTime="120000",
    StudyID="1",
    AccessionNumber="1",
    SeriesNumber=6,
    AcquisitionNumber=1,
    BodyPartExamined="CHEST",
    PatientPosition="HFS",
    SamplesPerPixel=1,
    PhotometricInterpretation="MONOCHROME2",
    BitsAllocated=16,
    BitsStored=16,
    HighBit=15,
    PixelRepresentation=0,
    RescaleSlope=1,
    RescaleIntercept=-1024,
)
SIGNED: dict[str, Any] = dict(PixelRepresentation=1, RescaleIntercept=0)
NIFTI_FIELDS = dict(
    ndim=("<h", 40),
    scl_slope=("<f", 112),
    scl_inter=("<f", 116),
    qform_code=("<h", 252),
    sform_code=("<h", 254),
    quatern_d=("<f", 264),
    srow_x1=("<f", 284),
)


@dataclass(frozen=True)
class Scan:
    """Voxel (slice, row, column) of `hu` lies at `origin + index @ steps`, in LPS millimetres."""

    hu: np.ndarray
    origin: np.ndarray
    steps: np.ndarray
    root: str = ""  # prefix of every UID

    def every(self, *strides: int) -> "Scan":
        """Keep every Nth voxel along each axis; a negative N also reverses the axis."""
        first = np.where(np.array(strides) < 0, np.array(self.hu.shape) - 1, 0)
        hu = self.hu[tuple(slice(None, None, n) for n in strides)]
        return Scan(hu, self.origin + first @ self.steps, np.diag(strides) @ self.steps, self.root)

    def transpose(self, *order: int) -> "Scan":
        return replace(self, hu=self.hu.transpose(order), steps=self.steps[list(order)])


def from_phantom(phantom) -> Scan:
    step, dy, dx = phantom.spacing
    return Scan(
        phantom.voxels, np.array([-150.0, -170.0, 30.0]), np.array([[0, 0, -step], [0, dy, 0], [dx, 0, 0]]), "2.25.1"
    )


def dataset(**tags: Any) -> Dataset:
    ds = Dataset()
    ds.update({key: value for key, value in tags.items() if value is not None})
    return ds


def decimals(values: np.ndarray) -> list[str]:
    return [f"{v + 0.0:.9g}" for v in values]


def slices(scan: Scan, **changes: Any) -> list[Dataset]:
    """One CT image per slice. `changes` override tags (None omits one); pixels follow the rescale."""
    tags, size = TAGS | changes, np.linalg.norm(scan.steps, axis=1)
    stored = (scan.hu - (tags["RescaleIntercept"] or 0)) / (tags["RescaleSlope"] or 1)
    words = (stored.round().astype(np.int32) & (2 ** tags["BitsStored"] - 1)).astype("<u2")
    series = f"{scan.root}.{tags['SeriesNumber']}"
    shared = dict(
        StudyInstanceUID=scan.root,
        SeriesInstanceUID=series,
        FrameOfReferenceUID=f"{scan.root}.0",
        Rows=words.shape[1],
        Columns=words.shape[2],
        PixelSpacing=decimals(size[1:]),
        SliceThickness=decimals(size)[0],
        ImageOrientationPatient=decimals(np.r_[scan.steps[2] / size[2], scan.steps[1] / size[1]]),
    )
    return [
        dataset(
            **shared
            | dict(
                SOPInstanceUID=f"{series}.{tags['AcquisitionNumber']}.{k + 1}",
                InstanceNumber=k + 1,
                ImagePositionPatient=decimals(scan.origin + k * scan.steps[0]),
                PixelData=plane.tobytes(),
            )
            | tags
        )
        for k, plane in enumerate(words)
    ]


def encode(ds: Dataset, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> bytes:
    """The bytes of a DICOM file that holds `ds` in the given transfer syntax."""
    codecs: dict[str, Callable[[np.ndarray], Any]] = {
        uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(a, lossless=True, predictor=1, bitspersample=16),
        uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view("u2")),
        uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True),
    }
    ds.file_meta = FileMetaDataset(dataset(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    if syntax == uid.RLELossless:
        ds.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
    elif syntax == uid.ExplicitVRBigEndian:
        ds.PixelData = ds.pixel_array.byteswap().tobytes()
    elif syntax in codecs:
        stream = bytes(codecs[syntax](ds.pixel_array))
        if syntax == uid.JPEGLSLossless:  # DICOM forbids the SPIFF header that imagecodecs adds
            stream = stream[:2] + stream[stream.index(b"\xff\xf7") :]
        ds.add_new("PixelData", "OB", encapsulate([stream]))
    ds.file_meta.TransferSyntaxUID = syntax
    ds.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def save(
    images: list[Dataset], out: Path, syntax: uid.UID = uid.ExplicitVRLittleEndian, name: str = "IM{:04}.dcm"
) -> None:
    out.mkdir(exist_ok=True)
    for n, ds in enumerate(images, 1):
        (out / name.format(n)).write_bytes(encode(ds, syntax))


def shuffled(items: list[Dataset]) -> list[Dataset]:
    return [items[i] for i in np.random.default_rng(0).permutation(len(items))]


def mixed_rescale(scan: Scan) -> list[Dataset]:
    images = slices(scan)
    images[1::2] = slices(scan, RescaleSlope=0.5, RescaleIntercept=-2048)[1::2]
    return images


def padded(scan: Scan, hu: int) -> Scan:
    y, x = np.ix_(*(np.linspace(-1, 1, n) for n in scan.hu.shape[1:]))
    return replace(scan, hu=np.where(x**2 + y**2 > 1, hu, scan.hu))


def multiframe(images: list[Dataset], per_frame: set[str]) -> Dataset:
    """Merge slices into an Enhanced CT image; `per_frame` names more groups that vary by frame."""
    groups = dict(
        PlanePositionSequence=["ImagePositionPatient"],
        FrameContentSequence=["StackID", "InStackPositionNumber", "DimensionIndexValues"],
        PlaneOrientationSequence=["ImageOrientationPatient"],
        PixelMeasuresSequence=["PixelSpacing", "SliceThickness"],
        PixelValueTransformationSequence=["RescaleSlope", "RescaleIntercept", "RescaleType"],
    )
    for im in images:
        im.update(
            dataset(
                RescaleType="HU",
                StackID="1",
                InStackPositionNumber=int(im.InstanceNumber),
                DimensionIndexValues=int(im.InstanceNumber),
            )
        )
    moved = [{g: [dataset(**{k: im.pop(k).value for k in keys})] for g, keys in groups.items()} for im in images]
    per_frame = per_frame | {"PlanePositionSequence", "FrameContentSequence"}
    order = dict(DimensionOrganizationUID=f"{images[0].SeriesInstanceUID}.0")
    images[0].update(
        dataset(
            SOPClassUID=uid.EnhancedCTImageStorage,
            ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
            NumberOfFrames=len(images),
            PixelData=b"".join(im.PixelData for im in images),
            SharedFunctionalGroupsSequence=[dataset(**{g: moved[0][g] for g in groups.keys() - per_frame})],
            PerFrameFunctionalGroupsSequence=[dataset(**{g: frame[g] for g in per_frame}) for frame in moved],
            DimensionOrganizationSequence=[dataset(**order)],
            DimensionIndexSequence=[
                dataset(
                    **order,
                    DimensionIndexPointer="InStackPositionNumber",
                    FunctionalGroupPointer="FrameContentSequence",
                )
            ],
        )
    )
    return images[0]


def add_junk(folder: Path) -> None:
    for file in [f for f in folder.rglob("*") if f.is_file()]:
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X        ".ljust(4096, b"\0"))
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1".ljust(6148, b"\0"))
    (folder / "Thumbs.db").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1").ljust(2048, b"\0"))
    (folder / "report.txt").write_text("CT chest without contrast. Made-up report.\n")


def save_volume(scan: Scan, out: Path, **nifti_header: float) -> None:
    """Write feet first, so that an untouched scan is in LPS order; then set fields of a .nii header."""
    scan = scan.every(-1, 1, 1) if scan.steps[0, 2] < 0 else scan
    size = np.linalg.norm(scan.steps[::-1], axis=1)
    image = sitk.GetImageFromArray(scan.hu)
    image.SetOrigin(scan.origin.tolist())
    image.SetSpacing(size.tolist())
    image.SetDirection((scan.steps[::-1].T / size).ravel().tolist())
    sitk.WriteImage(image, str(out))
    data = bytearray(out.read_bytes())
    for field, value in nifti_header.items():
        struct.pack_into(NIFTI_FIELDS[field][0], data, NIFTI_FIELDS[field][1], value)
    out.write_bytes(data)


def lung_window(scan: Scan) -> np.ndarray:
    return (((scan.hu + 1350) / 1500).clip(0, 1) * 255).round().astype(np.uint8)


def save_pngs(planes: np.ndarray, out: Path) -> None:
    for n, plane in enumerate(planes, 1):
        Image.fromarray(plane).save(out / f"{n}.png")


def form(expect: Expect, path: str = "") -> Callable[[Writer], Writer]:
    """Register a form. It is called with the path that a user would pass: OUT_DIR/<form>/<path>."""

    def register(write: Writer) -> Writer:
        FORMS[write.__name__] = (expect, path, write)
        return write

    return register


@form("same")
def clean(scan: Scan, out: Path) -> None:
    """Uncompressed, explicit VR, unsigned 16-bit, intercept -1024, apex first."""
    save(slices(scan), out)


@form("same")
def shuffled_names(scan: Scan, out: Path) -> None:
    """File names say nothing about slice order."""
    save(shuffled(slices(scan)), out)


@form("same")
def no_extension(scan: Scan, out: Path) -> None:
    """Files are named IM1, IM2, ... with no extension."""
    save(slices(scan), out, name="IM{}")


@form("same")
def instance_reversed(scan: Scan, out: Path) -> None:
    """InstanceNumber runs from base to apex, against the file names."""
    save(slices(scan.every(-1, 1, 1))[::-1], out)


@form("same")
def instance_absent(scan: Scan, out: Path) -> None:
    """No InstanceNumber, and shuffled file names."""
    save(shuffled(slices(scan, InstanceNumber=None)), out)


@form("same")
def instance_constant(scan: Scan, out: Path) -> None:
    """Every InstanceNumber is 1, and file names are shuffled."""
    save(shuffled(slices(scan, InstanceNumber=1)), out)


@form("same")
def negative_spacing(scan: Scan, out: Path) -> None:
    """SpacingBetweenSlices is negative and SliceThickness is not the step; positions are right."""
    step = round(scan.steps[0, 2], 4)
    save(slices(scan, SpacingBetweenSlices=step, SliceThickness=-2 * step), out)


@form("same")
def feet_first(scan: Scan, out: Path) -> None:
    """Feet first: cosines -1,0,0,0,1,0 with columns and slice order reversed to match."""
    save(slices(scan.every(-1, 1, -1), PatientPosition="FFS"), out)


@form("same")
def prone(scan: Scan, out: Path) -> None:
    """Prone: cosines -1,0,0,0,-1,0 with pixels turned half a circle to match."""
    save(slices(scan.every(1, -1, -1), PatientPosition="HFP"), out)


@form("same")
def transposed(scan: Scan, out: Path) -> None:
    """Rows and columns exchanged, with cosines 0,1,0,1,0,0."""
    save(slices(scan.transpose(0, 2, 1)), out)


@form("close")
def oblong_pixels(scan: Scan, out: Path) -> None:
    """Every second row only, so the two PixelSpacing values differ."""
    save(slices(scan.every(1, 2, 1)), out)


@form("close")
def gantry_tilt(scan: Scan, out: Path) -> None:
    """Slices tilted by 15 degrees while positions step along z; needs resampling and a warning."""
    count, rows = scan.hu.shape[:2]
    lean, row = np.tan(np.radians(15)) * scan.steps[1, 1] / -scan.steps[0, 2], np.arange(rows)
    nearest = (np.arange(count)[:, None] + lean * (row - rows // 2)).round().clip(0, count - 1).astype(int)
    origin, shear = scan.origin - rows // 2 * lean * scan.steps[0], np.array([[1, 0, 0], [lean, 1, 0], [0, 0, 1]])
    save(slices(Scan(scan.hu[nearest, row], origin, shear @ scan.steps, scan.root), GantryDetectorTilt=15), out)


@form("same")
def implicit_vr(scan: Scan, out: Path) -> None:
    """Implicit VR little endian."""
    save(slices(scan), out, uid.ImplicitVRLittleEndian)


@form("same")
def big_endian(scan: Scan, out: Path) -> None:
    """Explicit VR big endian (retired, still in old archives)."""
    save(slices(scan), out, uid.ExplicitVRBigEndian)


@form("same")
def no_preamble(scan: Scan, out: Path) -> None:
    """Bare implicit VR data sets: no preamble, no DICM marker, no file meta group."""
    for ds in slices(scan):
        ds.save_as(out / f"IM{ds.InstanceNumber:04}.dcm", implicit_vr=True, little_endian=True)


@form("same")
def rle(scan: Scan, out: Path) -> None:
    """RLE Lossless."""
    save(slices(scan), out, uid.RLELossless)


@form("same")
def jpeg_lossless(scan: Scan, out: Path) -> None:
    """JPEG Lossless, process 14, selection value 1."""
    save(slices(scan), out, uid.JPEGLosslessSV1)


@form("same")
def jpeg_ls(scan: Scan, out: Path) -> None:
    """JPEG-LS Lossless, signed pixels."""
    save(slices(scan, **SIGNED), out, uid.JPEGLSLossless)


@form("same")
def jpeg_2000(scan: Scan, out: Path) -> None:
    """JPEG 2000 Lossless, signed pixels."""
    save(slices(scan, **SIGNED), out, uid.JPEG2000Lossless)


@form("same")
def signed_16(scan: Scan, out: Path) -> None:
    """Signed 16-bit pixels with intercept 0."""
    save(slices(scan, **SIGNED), out)


@form("same")
def signed_13(scan: Scan, out: Path) -> None:
    """Signed pixels in 13 stored bits; the unused top bits are zero, not sign-extended."""
    save(slices(scan, **SIGNED, BitsStored=13, HighBit=12), out)


@form("same")
def stored_12(scan: Scan, out: Path) -> None:
    """Unsigned pixels in 12 stored bits."""
    save(slices(scan, BitsStored=12, HighBit=11), out)


@form("same")
def per_slice_rescale(scan: Scan, out: Path) -> None:
    """Every second slice has slope 0.5 and intercept -2048."""
    save(mixed_rescale(scan), out)


@form("same+warning")
def monochrome1(scan: Scan, out: Path) -> None:
    """MONOCHROME1, which only concerns display; the rescale still gives Hounsfield units."""
    save(slices(scan, PhotometricInterpretation="MONOCHROME1"), out)


@form("same+warning")
def secondary_capture(scan: Scan, out: Path) -> None:
    """An export relabelled the slices as Secondary Capture but kept their geometry and rescale."""
    save(slices(scan, SOPClassUID=uid.SecondaryCaptureImageStorage), out)


@form("close")
def pixel_padding(scan: Scan, out: Path) -> None:
    """Outside the scan circle, PixelPaddingValue -2000 (-3024 HU after rescale)."""
    images = slices(padded(scan, -3024), PixelRepresentation=1)
    for ds in images:
        ds.add_new("PixelPaddingValue", "SS", -2000)
    save(images, out)


@form("same", "scan.dcm")
def enhanced(scan: Scan, out: Path) -> None:
    """One Enhanced CT multi-frame file, apex first, with a shared rescale."""
    out.write_bytes(encode(multiframe(slices(scan), set())))


@form("same", "scan.dcm")
def enhanced_per_frame(scan: Scan, out: Path) -> None:
    """Enhanced CT with frames out of order and a rescale for each frame."""
    out.write_bytes(encode(multiframe(shuffled(mixed_rescale(scan)), {"PixelValueTransformationSequence"})))


@form("same")
def junk_files(scan: Scan, out: Path) -> None:
    """Beside the slices: ._ files, .DS_Store, Thumbs.db and a text report."""
    clean(scan, out)
    add_junk(out)


@form("same")
def nested_dicomdir(scan: Scan, out: Path) -> None:
    """A patient CD: DICOMDIR, slices three folders down, and the usual junk files."""
    disc = FileSet()
    disc.UID = uid.UID(f"{scan.root}.0.1")
    for ds in slices(scan):
        disc.add(dcmread(BytesIO(encode(ds))))
    disc.write(out)
    add_junk(out)


@form("same+warning")
def localizer(scan: Scan, out: Path) -> None:
    """A frontal localizer of the same matrix size shares the series UID and sorts first."""
    count, rows = scan.hu.shape[:2]
    view = replace(
        scan,
        hu=scan.hu.mean(1, keepdims=True)[np.arange(rows) * count // rows],
        steps=np.diag([count / rows, 1, 1]) @ scan.steps,
    ).transpose(1, 0, 2)
    save(slices(view, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], AcquisitionNumber=0) + slices(scan), out)


@form("same")
def dose_report(scan: Scan, out: Path) -> None:
    """An RGB Secondary Capture dose page with Modality CT; its name and series UID sort first."""
    gone = "ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness RescaleSlope RescaleIntercept"
    page = slices(
        scan,
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SeriesNumber=501,
        ConversionType="WSD",
        ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"],
        SeriesDescription="Dose Report",
        PhotometricInterpretation="RGB",
        SamplesPerPixel=3,
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelData=bytes(3 * scan.hu[0].size),
        **dict.fromkeys(gone.split()),
    )
    save(page[:1] + slices(scan), out)


@form("same+warning")
def files_twice(scan: Scan, out: Path) -> None:
    """Every file is present twice, byte for byte."""
    clean(scan, out)
    save(slices(scan), out, name="IM{:04} (1).dcm")


@form("same+warning")
def coronal_beside(scan: Scan, out: Path) -> None:
    """A coronal reformat lies beside the axial series; its names and series UID sort first."""
    save(
        slices(
            scan.every(1, 4, 1).transpose(1, 0, 2), SeriesNumber=300, ImageType=["DERIVED", "SECONDARY", "REFORMATTED"]
        )
        + slices(scan),
        out,
    )


@form("two")
def two_patients(scan: Scan, out: Path) -> None:
    """Two patients in one folder; the second one's scan is the mirror image of the first."""
    other = replace(scan, hu=scan.hu[..., ::-1], root=f"{scan.root}.9")
    save(slices(scan) + slices(other, PatientName="Example^Sam", PatientID="EXAMPLE2"), out)


@form("two")
def two_acquisitions(scan: Scan, out: Path) -> None:
    """One series holds two acquisitions at the same positions; the patient moved between them."""
    images = slices(scan) + slices(replace(scan, hu=np.roll(scan.hu, 3, axis=1)), AcquisitionNumber=2)
    for n, ds in enumerate(images, 1):
        ds.InstanceNumber = n
    save(images, out)


@form("same", "Müller 胸部 CT (копия)")
def non_ascii(scan: Scan, out: Path) -> None:
    """The folder name has spaces and non-ASCII letters."""
    clean(scan, out)


@form("same", "scan.zip")
def zipped(scan: Scan, out: Path) -> None:
    """A zip archive of the series folder."""
    with zipfile.ZipFile(out, "w") as archive:
        for n, ds in enumerate(slices(scan), 1):
            archive.writestr(zipfile.ZipInfo(f"scan/IM{n:04}.dcm"), encode(ds), zipfile.ZIP_DEFLATED)


@form("close")
def one_missing(scan: Scan, out: Path) -> None:
    """The middle slice is missing; needs a warning."""
    save([ds for k, ds in enumerate(slices(scan)) if k != len(scan.hu) // 2], out)


@form("refuse")
def third_missing(scan: Scan, out: Path) -> None:
    """The middle third of the slices is missing."""
    save([ds for k, ds in enumerate(slices(scan)) if 3 * k // len(scan.hu) != 1], out)


@form("refuse")
def truncated(scan: Scan, out: Path) -> None:
    """An interrupted copy left half of the middle slice's file."""
    clean(scan, out)
    file = sorted(out.iterdir())[len(scan.hu) // 2]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@form("refuse")
def truncated_last(scan: Scan, out: Path) -> None:
    """An interrupted copy left half of the last file, so no gap betrays it."""
    clean(scan, out)
    file = max(out.iterdir())
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@form("refuse")
def empty(scan: Scan, out: Path) -> None:
    """The folder is empty."""


@form("refuse")
def mr(scan: Scan, out: Path) -> None:
    """Modality and SOP class are MR."""
    save(
        slices(
            replace(scan, hu=scan.hu + 1024),
            Modality="MR",
            SOPClassUID=uid.MRImageStorage,
            RescaleSlope=None,
            RescaleIntercept=None,
        ),
        out,
    )


@form("refuse")
def no_rescale(scan: Scan, out: Path) -> None:
    """The rescale tags were stripped, so every value is 1024 too high."""
    save(slices(replace(scan, hu=scan.hu + 1024), RescaleSlope=None, RescaleIntercept=None), out)


@form("same", "scan.nii")
def nifti_lps(scan: Scan, out: Path) -> None:
    """NIfTI with voxels in LPS order."""
    save_volume(scan, out)


@form("same", "scan.nii.gz")
def nifti_lps_gz(scan: Scan, out: Path) -> None:
    """Gzipped NIfTI with voxels in LPS order."""
    save_volume(scan, out)


@form("same", "scan.nii")
def nifti_ras(scan: Scan, out: Path) -> None:
    """NIfTI with voxels in RAS order."""
    save_volume(scan.every(1, -1, -1), out)


@form("same", "scan.nii.gz")
def nifti_ras_gz(scan: Scan, out: Path) -> None:
    """Gzipped NIfTI with voxels in RAS order."""
    save_volume(scan.every(1, -1, -1), out)


@form("same", "scan.nii.gz")
def nifti_slice_first(scan: Scan, out: Path) -> None:
    """NIfTI whose first axis is the slice axis."""
    save_volume(scan.transpose(2, 1, 0), out)


@form("same", "scan.nii")
def nifti_scaled(scan: Scan, out: Path) -> None:
    """Unsigned NIfTI with scl_slope 0.5 and scl_inter -1024."""
    save_volume(replace(scan, hu=(2 * (scan.hu + 1024)).astype(np.uint16)), out, scl_slope=0.5, scl_inter=-1024)


@form("same", "scan.nii")
def nifti_4d(scan: Scan, out: Path) -> None:
    """4-D NIfTI that holds one volume."""
    save_volume(scan, out, ndim=4)


@form("same", "scan.nii")
def nifti_skewed(scan: Scan, out: Path) -> None:
    """NIfTI with only an sform, whose direction is 0.001 off orthonormal."""
    save_volume(scan, out, qform_code=0, srow_x1=0.001 * scan.steps[1, 1])


@form("same+warning", "scan.nii")
def nifti_stale_qform(scan: Scan, out: Path) -> None:
    """The sform is right but a stale qform says RAS instead of LPS."""
    save_volume(scan, out, quatern_d=0, sform_code=2)


@form("refuse", "scan.nii")
def nifti_no_orientation(scan: Scan, out: Path) -> None:
    """Both qform_code and sform_code are 0, so the orientation is unknown."""
    save_volume(scan.every(1, -1, 1), out, qform_code=0, sform_code=0)


@form("refuse", "scan.nii.gz")
def nifti_0_1(scan: Scan, out: Path) -> None:
    """NIfTI already normalised to 0..1."""
    save_volume(replace(scan, hu=lung_window(scan) / np.float32(255)), out)


@form("refuse", "scan.nii.gz")
def nifti_0_255(scan: Scan, out: Path) -> None:
    """NIfTI already windowed to 0..255."""
    save_volume(replace(scan, hu=lung_window(scan)), out)


@form("same", "scan.nrrd")
def nrrd(scan: Scan, out: Path) -> None:
    """NRRD."""
    save_volume(scan, out)


@form("same", "scan.mha")
def mha(scan: Scan, out: Path) -> None:
    """MetaImage."""
    save_volume(scan, out)


@form("close")
def png(scan: Scan, out: Path) -> None:
    """8-bit PNG slices in lung window (level -600, width 1500), apex first, named 1.png, 2.png, ..."""
    save_pngs(lung_window(scan), out)


@form("close")
def png_rgb(scan: Scan, out: Path) -> None:
    """The lung-window PNG slices as RGB."""
    save_pngs(lung_window(scan)[..., None].repeat(3, axis=-1), out)


@form("close")
def png_16(scan: Scan, out: Path) -> None:
    """16-bit PNG slices holding HU + 32768, apex first; values are exact but spacing is lost."""
    save_pngs((scan.hu.astype(np.int32) + 32768).astype(np.uint16), out)


def write_forms(scan: Scan, out: Path) -> None:
    for number, (name, (_, path, write)) in enumerate(FORMS.items(), 1):
        (out / name).mkdir(parents=True)
        write(replace(scan, root=f"2.25.{number}"), out / name / path)
