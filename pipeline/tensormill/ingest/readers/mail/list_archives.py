"""Which messages lie in the archive of a list, where a message that names no recipient went to the list."""

import numpy as np
import polars as pl


def in_archives(links: pl.DataFrame, places: pl.DataFrame) -> np.ndarray:
    """Return whether each message is such a post. `places` has its `file`, `member` and `is_alone`.

    Each mbox or folder is judged by itself, so that other mail beside it changes nothing.
    """
    is_bare = ~pl.col("has_recipient_field")
    if not links.select(is_bare.any()).item():
        return np.zeros(len(links), bool)
    path = pl.concat_str("file", "member", separator="/").str.strip_suffix("/")
    mailbox = pl.when("is_alone").then(path.str.replace(r"[^/]*$", "")).otherwise(path)
    # A folder of notes or appointments has no recipients either, but none of them is a reply.
    has_posts = (is_bare & pl.col("parent").is_not_null()).any() | (
        (pl.len() > 1) & ~pl.col("is_alone").any()
    )
    is_archive = ((is_bare.mean() > 0.5) & has_posts).over("mailbox")
    messages = links.hstack(places.select("is_alone", mailbox=mailbox))
    return messages.select(is_bare & (pl.col("is_pipermail") | is_archive)).to_series().to_numpy()
