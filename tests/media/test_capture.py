"""When and where a photo was taken."""

import json
import os
import struct
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from rover_agent.media.access import Access
from rover_agent.media.capture import Capture, capture_of, sidecar_capture
from rover_agent.media.decode import encode
from tests.fakes import LEFT, picture

IMAGE = picture(cup=LEFT)
STAMP = "2011:05:04 10:00:00"
LOCAL = datetime(2011, 5, 4, 10).timestamp()
IN_UTC = datetime(2011, 5, 4, 10, tzinfo=UTC).timestamp()
TAKEOUT = {
    "creationTime": {"timestamp": "1600000000"},
    "photoTakenTime": {"timestamp": str(int(IN_UTC))},
    "geoData": {"latitude": 0.0, "longitude": 0.0},
    "geoDataExif": {"latitude": 48.5, "longitude": -2.25},
}
PLACE = {
    "GPSLatitude": (48.0, 30.0, 0.0),
    "GPSLatitudeRef": "N",
    "GPSLongitude": (2.0, 15.0, 0.0),
    "GPSLongitudeRef": "W",
}


def exif_of(**tags):
    exif = Image.Exif()
    for name, value in tags.items():
        if name.startswith("GPS"):
            exif.get_ifd(IFD.GPSInfo)[GPS[name]] = value
        elif name == "DateTime":
            exif[Base.DateTime] = value
        else:
            exif.get_ifd(IFD.Exif)[Base[name]] = value
    return exif.tobytes()


def xmp_of(attributes="", elements=""):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
        f'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" {attributes}>{elements}'
        '</rdf:Description></rdf:RDF></x:xmpmeta> <?xpacket end="w"?>\0'
    ).encode()


def captured(kind="JPEG", **options):
    return capture_of(encode(IMAGE, kind, **options), None, Access())


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({"DateTimeOriginal": STAMP, "DateTime": "2020:01:02 03:04:05"}, LOCAL),
        ({"DateTimeOriginal": "0000:00:00 00:00:00", "DateTimeDigitized": STAMP}, LOCAL),
        ({"DateTimeOriginal": "    :  :     :  :  ", "DateTime": STAMP}, LOCAL),
        ({"DateTimeOriginal": "0001:01:01 00:00:00", "OffsetTimeOriginal": "+02:00"}, None),
        ({"DateTimeOriginal": "9999:12:31 23:59:59", "DateTime": STAMP}, LOCAL),
        ({"DateTimeOriginal": "1970:01:01 00:00:00"}, None),
        ({"DateTimeOriginal": "2011:02:31 10:00:00"}, None),
        ({"DateTimeOriginal": "1955:06:01 00:00:00Z"}, -460339200),
        ({"DateTimeOriginal": "2011/05/04 10:00"}, LOCAL),
        ({"DateTimeOriginal": "2011:05:04 24:30:00Z"}, IN_UTC - 9.5 * 3600),
        ({"DateTimeOriginal": STAMP.encode() + b"\0junk"}, LOCAL),
        ({"DateTimeOriginal": STAMP, "SubsecTimeOriginal": "05"}, LOCAL + 0.05),
        ({"DateTimeOriginal": STAMP, "SubsecTimeOriginal": "5  "}, LOCAL + 0.5),
        ({"DateTimeOriginal": STAMP, "SubsecTimeOriginal": "x"}, LOCAL),
        ({"DateTimeOriginal": STAMP, "DateTime": STAMP, "SubsecTime": "25"}, LOCAL + 0.25),
        ({"DateTimeOriginal": STAMP, "OffsetTimeOriginal": "-03:30"}, IN_UTC + 3.5 * 3600),
        ({"DateTimeOriginal": STAMP, "OffsetTimeOriginal": "   :  "}, LOCAL),
        ({"DateTimeOriginal": STAMP, "OffsetTimeOriginal": "+99:00"}, LOCAL),
        ({"DateTimeOriginal": STAMP, "OffsetTime": "+02:00"}, IN_UTC - 7200),
        ({"DateTime": STAMP, "OffsetTime": "+02:00"}, IN_UTC - 7200),
        ({"GPSDateStamp": "2011:05:04", "GPSTimeStamp": (10.0, 0.0, 0.0)}, IN_UTC),
    ],
)
def test_exif_times(tags, time):
    assert captured(exif=exif_of(**tags)).time == time


@pytest.mark.parametrize(("fix", "time"), [((0, 59, 50), IN_UTC - 9 * 3600), ((0, 53, 0), LOCAL)])
def test_a_fresh_gps_fix_gives_the_zone(fix, time):
    exif = exif_of(DateTimeOriginal=STAMP, GPSDateStamp="2011:05:04", GPSTimeStamp=fix)
    assert captured(exif=exif).time == time


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_every_format_gives_its_exif(kind):
    exif = exif_of(DateTimeOriginal=STAMP, **PLACE)
    assert captured(kind, exif=exif) == Capture(LOCAL, (48.5, -2.25))


def test_raw_containers_give_their_exif():
    tiff = exif_of(DateTimeOriginal=STAMP).removeprefix(b"Exif\0\0")
    olympus = b"MMOR" + tiff[4:]
    fuji = b"FUJIFILMCCD-RAW ".ljust(148, b"\0") + encode(IMAGE, "JPEG", exif=b"Exif\0\0" + tiff)
    flat = Image.Exif()
    flat[Base.DateTimeOriginal] = STAMP
    canon = struct.pack(">I", 12) + b"ftypcrx \0\0\0\0CMT2" + flat.tobytes()[6:]
    for data in (olympus, fuji, canon):
        assert capture_of(data, None, Access()).time == LOCAL


@pytest.mark.parametrize(
    ("tags", "place"),
    [
        ({"GPSLatitude": (48.0, 30.0, IFDRational(0, 0))}, (48.5, -2.25)),
        ({"GPSLatitude": (IFDRational(0, 0),) * 3}, None),
        ({"GPSLatitude": (48.0, IFDRational(7, 0), 0.0)}, None),
        ({"GPSLatitude": 48.5}, (48.5, -2.25)),
        ({"GPSLatitude": (480.0, 0.0, 0.0)}, None),
    ],
)
def test_odd_gps_costs_at_most_the_place(tags, place):
    assert captured(exif=exif_of(DateTime=STAMP, **PLACE | tags)) == Capture(LOCAL, place)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP"])
@pytest.mark.parametrize(
    "packet",
    [
        xmp_of('exif:DateTimeOriginal="2011-05-04T10:00:00Z" xmp:CreateDate="2020-01-02"'),
        xmp_of(elements="<photoshop:DateCreated>2011-05-04T12:00+02:00</photoshop:DateCreated>"),
        xmp_of('xmp:CreateDate="2011-05-04T10:00:00.000Z"'),
    ],
    ids=range(3),
)
def test_xmp_comes_before_the_time_of_the_last_edit(kind, packet):
    assert captured(kind, xmp=packet, exif=exif_of(DateTime="2020:01:02 03:04:05")).time == IN_UTC


def test_xmp_gives_a_place():
    packet = xmp_of('exif:GPSLatitude="48,30.0N" exif:GPSLongitude="2,15,0W"')
    assert captured(xmp=packet).place == (48.5, -2.25)


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("Creation Time", "Wed, 04 May 2011 10:00:00 GMT"),
        ("Creation Time", "2011:05:04 12:00:00+02:00"),
        ("date:create", "2011-05-04T10:00:00+00:00"),
        ("XML:com.adobe.xmp", xmp_of('xmp:CreateDate="2011-05-04T10:00:00Z"')[:-1].decode()),
        ("Raw profile type exif", "\nexif\n0\n" + exif_of(DateTime=STAMP + "Z").hex()),
    ],
    ids=range(5),
)
def test_png_text(keyword, text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(keyword, text)
    assert captured("PNG", pnginfo=chunks).time == IN_UTC


@settings(max_examples=300)
@given(st.integers(0, 400), st.binary(min_size=1, max_size=4))
@pytest.mark.filterwarnings("error")
def test_damaged_tags_never_raise(at, noise):
    exif = exif_of(
        DateTimeOriginal=STAMP, GPSDateStamp="2011:05:04", GPSTimeStamp=(1, 2, 3), **PLACE
    )
    damaged = exif[:at] + noise + exif[at + len(noise) :]
    assert isinstance(captured(exif=damaged), Capture)
    assert isinstance(capture_of(damaged[6:], None, Access()), Capture)


LONG = "Screenshot_20110504-100000_A Very Long App Name"


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("PXL_20110504_100000123.MP.jpg", "PXL_20110504_100000123.MP.jpg.supplemental-met.json"),
        (f"{LONG[:41]}.jpg", f"{LONG[:41]}.jpg..json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(12).jpg", "a.jpg.supplemental-metadata(12).json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        ("a-bearbeitet.jpg", "a.jpg.json"),
        ("a-edited(1).jpg", "a.jpg(1).json"),
        ("a(1)-edited.jpg", "a.jpg.suppl(1).json"),
    ],
)
def test_takeout_sidecars_in_their_spellings(memory, tmp_path, photo, sidecar):
    IMAGE.save(tmp_path / photo)
    (tmp_path / sidecar).write_text(json.dumps(TAKEOUT))
    memory.remember(tmp_path / photo)
    (hit,) = memory.find("cup")
    assert hit.seen_at.timestamp() == IN_UTC
    assert hit.gps == (48.5, -2.25)


def test_a_duplicate_does_not_take_its_namesakes_sidecar(tmp_path):
    (tmp_path / "a.jpg.json").write_text(json.dumps(TAKEOUT))
    assert sidecar_capture(tmp_path / "a(1).jpg", Access()) == Capture()


def test_a_sidecar_fills_in_only_what_the_photo_lacks(tmp_path):
    (tmp_path / "a.jpg.json").write_text(json.dumps(TAKEOUT))
    data = encode(IMAGE, "JPEG", exif=exif_of(DateTimeOriginal="2011:05:04 10:00:01Z"))
    assert capture_of(data, tmp_path / "a.jpg", Access()) == Capture(IN_UTC + 1, (48.5, -2.25))


def test_an_xmp_sidecar(tmp_path):
    (tmp_path / "a.xmp").write_bytes(xmp_of('exif:DateTimeOriginal="2011-05-04T10:00:00Z"'))
    assert sidecar_capture(tmp_path / "a.nef", Access()).time == IN_UTC


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[1]",
        "[" * 100_000,
        '{"photoTakenTime": {"timestamp": "0"}, "geoData": {"latitude": NaN, "longitude": 1}}',
        '{"photoTakenTime": {"timestamp": 1e400}, "geoData": null}',
        json.dumps(TAKEOUT) + " " * 1_000_000,
    ],
    ids=range(6),
)
def test_a_bad_sidecar_says_nothing(tmp_path, content):
    (tmp_path / "a.jpg.json").write_text(content)
    assert sidecar_capture(tmp_path / "a.jpg", Access()) == Capture()


def test_sidecars_are_regular_files_under_the_roots(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (tmp_path / "outside.json").write_text(json.dumps(TAKEOUT))
    (root / "a.jpg.json").symlink_to(tmp_path / "outside.json")
    os.mkfifo(root / "a.json")
    assert sidecar_capture(root / "a.jpg", Access(roots=(root,))) == Capture()
    assert sidecar_capture(root / "a.jpg", Access()).time == IN_UTC


def test_a_burst_keeps_its_order(memory, tmp_path):
    for name, fraction in (("a", "9"), ("b", "15"), ("c", "050")):
        exif = exif_of(DateTimeOriginal=STAMP, SubsecTimeOriginal=fraction)
        IMAGE.save(tmp_path / f"{name}.jpg", exif=exif)
    memory.remember(f"{tmp_path}/*.jpg")
    hits = sorted(memory.find("cup"), key=lambda hit: hit.seen_at)
    assert [hit.source[-5] for hit in hits] == ["c", "b", "a"]
