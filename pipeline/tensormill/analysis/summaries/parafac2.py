"""What a PARAFAC2 model says. Its first factor holds the bases U_k, and its rows load as U_k H."""

from collections.abc import Iterator

import numpy as np

from tensormill.analysis.summaries.base import Summary
from tensormill.analysis.summaries.parts import Table
from tensormill.store.ragged import ROW


class Parafac2Summary(Summary):
    def loadings(self, mode: int) -> Iterator[tuple[range, np.ndarray]]:
        for rows, chunk in super().loadings(mode):
            yield rows, chunk @ self.model.arrays["h"] if mode == ROW else chunk

    def parts(self) -> dict[str, Table]:
        return {"h": self._square("h", ("row", "column"))}
