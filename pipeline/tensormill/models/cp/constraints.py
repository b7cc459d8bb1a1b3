"""Which modes of a CP model are held to what."""

from collections.abc import Sequence
from dataclasses import dataclass

from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.cp import CpOptions
from tensormill.store.modes import Mode

_CONFLICTS = [
    ("fixed", "orthogonal"),
    ("fixed", "nonnegative"),
    ("fixed", "sparse"),
    ("orthogonal", "nonnegative"),
    ("orthogonal", "sparse"),
]


@dataclass(frozen=True)
class Constraints:
    """The numbers of the modes that are under each constraint."""

    nonnegative: frozenset[int] = frozenset()
    sparse: frozenset[int] = frozenset()
    orthogonal: frozenset[int] = frozenset()
    fixed: frozenset[int] = frozenset()

    @classmethod
    def of(cls, options: CpOptions, modes: Sequence[Mode]) -> "Constraints":
        names, every = [mode.name for mode in modes], frozenset(range(len(modes)))

        def chosen(given: bool | tuple[str, ...] | None, among: frozenset[int]) -> frozenset[int]:
            return among if given is True else frozenset(find_mode(name, names) for name in given or ())

        fixed = chosen(options.fixed, every)
        if fixed == every:
            raise InputError("every mode is fixed, so there is nothing to fit")
        orthogonal = chosen(options.orthogonal, every - fixed)
        sparse = chosen(options.l1_modes or options.l1 > 0, every - fixed - orthogonal)
        if options.l1 and not sparse:
            raise InputError("l1 needs a mode that is neither fixed nor orthogonal")
        nonnegative = chosen(options.loss == "poisson" or options.nonnegative, every - fixed)
        found = cls(nonnegative, sparse, orthogonal, fixed)
        for first, second in _CONFLICTS:
            if both := getattr(found, first) & getattr(found, second):
                raise InputError(
                    f"{names[min(both)]} cannot be both {first} and {second}: choose other modes"
                )
        for mode in sorted(orthogonal):
            if modes[mode].length < options.rank:
                raise InputError(
                    f"{names[mode]} has {modes[mode].length} rows, too few for {options.rank} orthogonal "
                    "columns: lower the rank"
                )
        return found

    @property
    def keep_signs(self) -> frozenset[int]:
        return self.nonnegative | self.fixed

    def check_start(self, options: CpOptions, modes: Sequence[Mode], init: WarmStart | None) -> list[str]:
        """Refuse a model that cannot supply the fixed modes, and warn of rows that it lacks."""
        warnings = []
        for mode in sorted(self.fixed):
            assert init
            rows, name = init.factors[mode].rows, modes[mode].name
            if (width := init.factors[mode].shape[1]) != options.rank:
                raise InputError(f"to keep {name} fixed, the rank must be that of init, which is {width}")
            unknown = 0 if isinstance(rows, range) else int((rows < 0).sum())
            if unknown == len(rows):
                raise InputError(f"{name} cannot be fixed: init knows none of its labels")
            if unknown:
                warnings.append(
                    f"{unknown:,} of {len(rows):,} labels of the fixed mode {name} are unknown to init, "
                    "so their rows are zero"
                )
        return warnings
