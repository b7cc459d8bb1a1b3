"""Small documents of each format, written by hand so that a test can plant what they hold."""

import io
import zipfile

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:mc="urn:mc"'


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def pdf(*pages, **metadata):
    """Each page is a text, whose lines are set one below the other."""
    stated = " ".join(f"/{key} ({value})" for key, value in metadata.items())
    kids = " ".join(f"{5 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< {stated} >>",
    ]
    for page in pages:
        shown = "BT /F 10 Tf 12 TL 50 750 Td " + " ".join(f"({line}) '" for line in page.splitlines()) + " ET"
        resources = "/Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(shown)} >>\nstream\n{shown}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R >>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode("latin-1")


def links(*pairs):
    listed = (
        f'<Relationship Id="r{at}" Type="urn:/{role}" Target="{target}"/>'
        for at, (role, target) in enumerate(pairs)
    )
    return f"<Relationships>{''.join(listed)}</Relationships>"


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, prologue="", **beside):
    """The keywords are the roles of further parts, such as `footnotes`."""
    return zipped(
        {
            "_rels/.rels": links(("officeDocument", "word/main.xml")),
            "word/main.xml": f"{prologue}<w:document {WORD}><w:body>{body}</w:body></w:document>",
            "word/_rels/main.xml.rels": links(*((role, f"{role}.xml") for role in beside)),
            **{f"word/{role}.xml": f"<w:part {WORD}>{xml}</w:part>" for role, xml in beside.items()},
        }
    )


def with_web_page(document, page):
    with zipfile.ZipFile(io.BytesIO(document)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return zipped(members | {"word/_rels/main.xml.rels": links(("aFChunk", "a.html")), "word/a.html": page})


def pptx(*slides):
    """The slides are stored in the opposite order to that in which they are shown."""
    numbers = range(len(slides))
    listed = "".join(f'<sldId id="{256 + at}" r:id="r{at}"/>' for at in reversed(numbers))
    return zipped(
        {
            "_rels/.rels": links(("officeDocument", "/ppt/show.xml")),
            "ppt/show.xml": f'<presentation xmlns:r="urn:r"><sldIdLst>{listed}</sldIdLst></presentation>',
            "ppt/_rels/show.xml.rels": links(*(("slide", f"slides/{at}.xml") for at in numbers)),
            **{f"ppt/slides/{at}.xml": f"<sld {WORD}>{paragraph(slides[~at])}</sld>" for at in numbers},
        }
    )


def odt(body, **members):
    return zipped({"content.xml": f'<content xmlns="urn:text"><body>{body}</body></content>', **members})


def epub(*chapters, **members):
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="{at}" href="a%20{at}.xhtml" media-type="application/xhtml+xml"/>' for at in numbers
    )
    spine = "".join(f'<itemref idref="{at}"/>' for at in numbers)
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/book.opf"/></container>',
            "book/book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{f"book/a {at}.xhtml": chapters[at] for at in reversed(numbers)},
            **members,
        }
    )
