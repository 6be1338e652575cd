"""Writes small PDFs, whole or damaged."""

import zlib

from tests.support.site import Reply

INFO = {"Title": "Annual report", "Author": "Mira Quill", "CreationDate": "D:20240305233000-05'00'"}
# No password fits these hashes.
LOCKED = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"


def line(text, y, *, x=50, size=10, font="Sans"):
    return f"BT /{font} {size} Tf {x} {y} Td <{text.encode('cp1252').hex()}> Tj ET\n"


def lines(*texts, top=700, **style):
    return "".join(line(text, top - 12 * number, **style) for number, text in enumerate(texts))


def pdf(*pages, info=INFO, outline=(), trailer="", repeats=1):
    """A page is its content stream, as text or deflated. `outline` has a title and a page's index for each bookmark."""
    first_bookmark = 5 + 2 * len(pages)
    kids = "".join(f"{5 + 2 * number} 0 R " for number in range(len(pages))) * repeats
    fonts = "".join(
        f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{font}/Encoding/WinAnsiEncoding>>"
        for name, font in (("Sans", "Helvetica"), ("Mono", "Courier"))
    )
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 4 0 R/Lang(en-GB)>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages) * repeats}/Resources<</Font<<{fonts}>>>>>>",
        f"<<{''.join(f'/{key}{_string(value)}' for key, value in info.items())}>>",
        f"<</First {first_bookmark} 0 R>>" if outline else "<<>>",
    ]
    for number, content in enumerate(pages):
        stream = (content if isinstance(content, bytes) else zlib.compress(content.encode())).decode("latin-1")
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {6 + 2 * number} 0 R>>")
        objects.append(f"<</Filter/FlateDecode/Length {len(stream)}>>\nstream\n{stream}\nendstream")
    for number, (title, page) in enumerate(outline, 1):
        following = f"/Next {first_bookmark + number} 0 R" * (number < len(outline))
        objects.append(f"<</Title{_string(title)}/Dest[{5 + 2 * page} 0 R/Fit]{following}>>")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R/Info 3 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{end}".encode("latin-1")


def bomb():
    """A PDF of 1 MB whose page unpacks to 1 GB."""
    packer = zlib.compressobj()
    first, each_next = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return pdf(first + each_next * 1000)


def endless():
    """A small PDF that takes minutes and little memory: each of its many pages has millions of idle operators."""
    return pdf("q Q " * 2_000_000, repeats=5000)


def served(body, content_type="application/pdf", **reply):
    return Reply(body, content_type=content_type, **reply)


def _string(text):
    return f"<feff{text.encode('utf-16-be', 'surrogatepass').hex()}>"
