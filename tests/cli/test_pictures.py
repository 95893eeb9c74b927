"""PNG and JPEG as cameras and editors save them, against what Pillow shows."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import gradfold

SIDE = 12
PIXELS = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), dtype=np.uint8)
COLOUR = Image.fromarray(PIXELS)
GREY = COLOUR.convert("L")


@pytest.fixture
def read(run, tmp_path):
    """Return the files' pixels, as a net that gives back its input sees them."""

    def read(files, shape=(SIDE, SIDE, 3), status=0):
        height, width, channels = shape
        net = f"""[[layer]]
            type = "image"
            [[layer]]
            name = "same"
            type = "conv"
            size = {channels}
            kernel = 1
            """
        sample = np.zeros((2, channels, height, width), np.uint8)
        sample[1] = 255  # so the mean and the deviation are both 127.5
        echo = gradfold.NetRegressor(net=net, epochs=1, n_jobs=1).fit(sample)
        weight = np.eye(channels)[..., None, None] / 2
        echo.load_state_dict({"same.weight": weight, "same.bias": np.full(channels, 0.5)})
        echo.save(tmp_path / "echo.gf")
        (tmp_path / "p").mkdir(exist_ok=True)
        for name, contents in files.items():
            (tmp_path / "p" / name).write_bytes(contents)
        done = run("predict", "echo.gf", "p", "-o", "seen.npy", status=status)
        if status != 0:
            return done.stderr
        seen = np.load(tmp_path / "seen.npy").reshape(-1, channels, height, width)
        return dict(zip(sorted(files), seen.transpose(0, 2, 3, 1), strict=True))

    return read


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def with_chunk(png, extra):
    return png[:33] + extra + png[33:]


def deep_png(values, interlaced):
    """Of 16 bits, from (height, width, 1 to 4)."""
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    passes = [*passes, (1, 2, 0, 1)] if interlaced else [(0, 1, 0, 1)]
    wide = (values.astype(int) * 257).astype(">u2")
    rows = [row for top, down, left, right in passes for row in wide[top::down, left::right]]
    colour_type = (0, 4, 2, 6)[values.shape[2] - 1]
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 16, colour_type, 0, 0, interlaced)),
            chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))),
            chunk(b"IEND", b""),
        ]
    )


def shown(contents, mode="RGB"):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert(mode))


def assert_as_shown(seen, files, mode="RGB"):
    for name, contents in files.items():
        np.testing.assert_allclose(seen[name], shown(contents, mode), atol=1.01, err_msg=name)


def test_png_keeps_its_stored_values(read):
    clear = Image.fromarray(np.dstack([PIXELS, PIXELS[::-1, :, 0]]))
    files = {
        "gamma.png": with_chunk(saved(COLOUR), chunk(b"gAMA", struct.pack(">I", 100_000))),
        "profile.png": saved(COLOUR, icc_profile=b"not a profile"),
        "alpha.PNG": saved(clear),
        "grey-alpha.png": saved(clear.convert("LA")),
        "key.png": saved(COLOUR, transparency=tuple(PIXELS[0, 0].tolist())),
        "palette.png": saved(COLOUR.quantize(9), bits=4, transparency=2),
        "one-bit.png": saved(GREY.convert("1")),
        "trailer.png": saved(COLOUR) + b"more",
        "no-end.png": saved(COLOUR)[:-12],
        "named-wrongly.jpg": saved(COLOUR),
    }
    assert_as_shown(read(files), files)


@pytest.mark.parametrize("interlaced", [False, True])
def test_png_of_16_bits(read, interlaced):
    values = np.dstack([PIXELS, PIXELS[::-1, :, 0]])
    seen = read({f"{n}.png": deep_png(values[..., :n], interlaced) for n in (1, 2, 3, 4)})
    for n in (1, 2, 3, 4):
        wanted = PIXELS if n > 2 else PIXELS[..., [0, 0, 0]]
        np.testing.assert_allclose(seen[f"{n}.png"], wanted, atol=0.01)


def test_a_grey_model_reads_grey_however_it_was_saved(read):
    files = {f"{mode}.png": saved(GREY.convert(mode)) for mode in ("P", "RGB", "RGBA", "L")}
    files["RGB.jpg"] = saved(GREY.convert("RGB"), "JPEG")
    assert_as_shown(read(files, (SIDE, SIDE, 1)), files, "L")
    assert "convert them" in read({"c.png": saved(COLOUR)}, (SIDE, SIDE, 1), status=1)


def test_a_drawing_in_one_ink_on_a_clear_sheet_is_not_blank(read):
    alpha = PIXELS[..., :1]
    inks = {ink: np.dstack([np.full_like(PIXELS, ink), alpha]) for ink in (0, 255)}
    seen = read({f"{ink}.png": saved(Image.fromarray(rgba)) for ink, rgba in inks.items()})
    np.testing.assert_allclose(seen["0.png"], 255 - alpha.repeat(3, 2), atol=0.01)
    np.testing.assert_allclose(seen["255.png"], alpha.repeat(3, 2), atol=0.01)


def test_jpeg_of_each_colour_space_and_with_a_writers_quirks(read):
    whole = saved(COLOUR, "JPEG")
    inks = saved(Image.fromarray(np.dstack([PIXELS, PIXELS[::-1, :, 0]])).convert("CMYK"), "JPEG")
    black = saved(Image.frombytes("CMYK", (SIDE, SIDE), PIXELS.tobytes() * 2), "JPEG")
    transform = black.index(b"Adobe") + 11
    steps = saved(COLOUR, "JPEG", progressive=True)
    scan = whole.index(b"\xff\xda")
    files = {
        "inks.jpg": inks,
        "black.JPG": black,
        "ycck.jpeg": black[:transform] + b"\2" + black[transform + 1 :],
        "progressive.jfif": steps,
        "spare.jpg": whole.replace(b"\xff\xda", b"\0\0\xff\xda", 1),
        "spare-last.jpg": steps[:-2] + bytes(20) + steps[-2:],
        "version.jpg": whole.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
        "scan.jpg": whole[: scan + 12] + b"\0" + whole[scan + 13 :],
        "trailer.jpg": whole + b"a film",
    }
    seen = read(files | {"no-end.jpg": whole[:-2]})
    assert_as_shown(seen, files | {"no-end.jpg": whole})
    for cut in (whole[:-20], steps[: steps.rindex(b"\xff\xda")]):
        assert "damaged" in read({"cut.jpg": cut}, status=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_exif_turns_a_picture_upright(read, kind):
    files = {}
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif.update({0x010F: "a maker", 0x0112: orientation})
        stored = PIXELS[:, :7] if 5 <= orientation <= 8 else PIXELS[:7]
        files[f"{orientation}.{kind}"] = saved(Image.fromarray(stored), kind, exif=exif)
    assert_as_shown(read(files, (7, SIDE, 3)), files)
