"""What a step reads although its job file does not name it."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from tensormill.api.model import Model
from tensormill.api.opening import fitted_source, open_store, tensor_places
from tensormill.spec.errors import InputError
from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.spec.options.report import ReportOptions
from tensormill.store.generations import Generation
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.recipe import ModelInput
from tensormill.workflow.jobs import INPUT, Role, Step


def _model_without_tensor(step: Step) -> ModelData | None:
    """Return the step's model, if the step would look for that model's tensor itself."""
    options = step.options
    if not isinstance(options, AnomalyOptions | ReportOptions) or options.tensor is not None:
        return None
    if isinstance(options, ReportOptions) and not options.anomalies:
        return None
    subject = open_store(step.inputs[0])
    return subject.data if isinstance(subject, Model) and subject.data.kind.finds_anomalies else None


def places_searched(step: Step) -> list[Location]:
    """Return where the step would look for its model's tensor."""
    return tensor_places(model.input, step.inputs[0]) if (model := _model_without_tensor(step)) else []


def with_tensor_named(step: Step) -> Step:
    """Return the step with the tensor named that it would find, which is then an input like any other."""
    if model := _model_without_tensor(step):
        with suppress(InputError):  # The command meets the same fault, and says so.
            if (tensor := fitted_source(model, step.inputs[0], None)) and tensor.origin:
                return step.with_options(tensor=str(tensor.origin.root))
    return step


def surroundings(step: Step, stores: dict[Role, Generation]) -> dict[str, str | None]:
    """Return what the step's result depends on, beyond its options and the contents of its inputs."""
    found: dict[str, str | None] = {}
    if isinstance(step.options, ReportOptions) and (tensor := stores.get(Role("tensor"))):
        try:
            tensor.verify()
        except InputError as error:  # A report goes on without it, and is out of date once it is mended.
            found["damage"] = str(error)
    described = stores[INPUT].description if INPUT in stores else {}
    tokens = ModelInput.parse(described.get("input", {})).recipe.text
    if pipeline := getattr(step.options, "spacy", None) or (tokens and tokens["spacy"]):
        found["spacy"] = None
        with suppress(PackageNotFoundError):
            found["spacy"] = version(pipeline)
    return found
