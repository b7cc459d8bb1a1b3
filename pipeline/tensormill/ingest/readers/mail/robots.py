"""Telling robots, and mailboxes that belong to an office, from people."""

import numpy as np
import polars as pl

_ROBOTS = (
    r"no[._-]?reply|do[._-]?not[._-]?reply|daemon|postmaster|bounces?|notifications?|notify|alerts?"
    r"|announce(?:ments?)?|newsletters?|(?:ro|syz|build|dependa)?bot|bugzilla|jira|automated"
)
_OFFICES = (
    r"admin|administrator|billing|careers|center|centre|contact|customer|department|desk|dev|devel|events"
    r"|feedback|group|help|helpdesk|inc|info|jobs|lists?|ltd|management|manager|marketing|news|office|online"
    r"|orders|root|sales|security|services?|staff|support|system|team|updates?|users?|webmaster"
)
_OF_WORK = """
    access account accounting accounts acquisitions admissions advertising advisor advisory affairs agency
    agent alumni analyst analytics assistant associates assurance audit bank benefits board booking bookings
    branch bulletin bureau business calendar campus capital care chair chief claims client clients cloud club
    college commerce committee community company compliance conference consulting control coordinator corp
    corporate corporation council counsel credit customers daily data delivery deals digest digital director
    directory division editor editorial email employee employees energy engineering enquiries enterprise
    estate exchange executive express faculty finance financial front fund general global gmbh government
    health hiring hotel hotline human industries inquiries institute insurance international internet investor
    investors invoice invoices invoicing journal learning legal library licensing llc llp logistics magazine
    mail mailbox mailer maintenance market markets media meeting meetings member members membership messaging
    mobile monitor monitoring national network networks offers officer outreach partners payable payables
    payment payments payroll people personnel planning policy portal president press privacy procurement
    product products program programme project projects public publishing purchasing quality receivable
    receivables reception records recruiter recruiting recruitment registrar renewals report reports research
    resource resources rewards risk safety scanner school secretariat secretary server shipping shop society
    software store strategy student studio success supply survey systems talent tax tech technical tickets
    trading training travel treasury university voicemail warehouse web weekly
"""
_PRODUCTS = """
    acrobat adobe airbnb amazon android apple atlassian azure cisco confluence docusign dropbox ebay expedia
    facebook github gitlab gmail google hotmail icloud instagram linkedin lotus microsoft netflix onedrive
    oracle outlook paypal quickbooks salesforce sharepoint skype slack spotify teams twitter webex whatsapp
    windows workday xerox yahoo youtube zendesk zoom
"""
_ABROAD = """
    abteilung buchhaltung kundendienst kundenservice sekretariat vertrieb verwaltung comptabilite direction
    equipe humaines ressources administracion atencion cliente clientes departamento equipo humanos recursos
    servicio soporte ventas assistenza risorse servizio ufficio klantenservice
"""
_ENDINGS = r"\w{3}(?:[aiu]tions?|ities|olog(?:y|ies)|abteilung)\b"
"""Those of abstract nouns, which are no names."""


def names_no_person(words: pl.Expr) -> pl.Expr:
    """Return whether these lower-case words could name an office or a product, as many firms have alike.

    A few are surnames too, so this only tells against a merge.
    """
    listed = words.str.split(" ").list.eval(pl.element().is_in((_OF_WORK + _PRODUCTS + _ABROAD).split()))
    return listed.list.any() | words.str.contains(_ENDINGS)


def _says(words: str, address: pl.Expr, name: pl.Expr) -> pl.Expr:
    pattern = rf"(?i)(?:^|[\W_])(?:{words})(?:$|[\W_\d])"
    return address.str.replace(r"(?:\+[^@]*)?@[^@]*$", "").str.contains(pattern) | name.str.contains(pattern)


def _is_robot(address: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return whether the mailbox or its name says that a program writes from it."""
    return _says(_ROBOTS, address, name)


def is_impersonal(address: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return whether the mailbox or its name is that of a robot or an office."""
    return _says(f"{_ROBOTS}|{_OFFICES}", address, name)


def kinds_of(addresses: pl.Series, names: pl.Series, is_list: np.ndarray) -> np.ndarray:
    """Return whether each of these is a "list", a "robot" or a "person"."""
    people = pl.DataFrame({"address": addresses, "name": names, "is_list": is_list})
    writer = pl.when(_is_robot(pl.col("address"), pl.col("name"))).then(pl.lit("robot"))
    kind = pl.when("is_list").then(pl.lit("list")).otherwise(writer.otherwise(pl.lit("person")))
    return people.select(kind).to_series().to_numpy()
