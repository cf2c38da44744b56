from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# A dtype as a problem line spells it, a shape, and strides in elements.
Spec: TypeAlias = tuple[str, tuple[int, ...], tuple[int, ...]]

# Each dtype as a problem line spells it, and as PyTorch and NumPy do.
DTYPES: dict[str, str]

class Error(RuntimeError): ...
class InvalidArgument(Error, ValueError): ...
class OutOfMemory(Error): ...
class CompileError(Error): ...
class CacheMiss(Error): ...
class DeviceLost(Error): ...

class Event:
    def block(self, stream: int, /) -> None: ...
    def is_complete(self) -> bool: ...
    def synchronize(self) -> None: ...

class Stream:
    handle: int
    def __init__(self) -> None: ...

class Device:
    name: str
    is_host: bool
    memory_bytes: int
    def create_stream(self) -> Stream: ...
    def is_capturing(self, stream: int, /) -> bool: ...
    def record(self, stream: int, /) -> Event: ...
    def synchronize(self) -> None: ...

class Tensor:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    device: Device
    text: str
    def dlpack_device(self) -> tuple[int, int]: ...
    def export(self, owner: object, versioned: bool, /) -> Any: ...

class Runtime:
    def __init__(
        self,
        *,
        tuning: str | None = None,
        cache_path: str | None = None,
        readonly_caches: Sequence[str] | None = None,
        capture_path: str | None = None,
        budget_seconds: float | None = None,
        neighbour_ratio: float | None = None,
    ) -> None: ...
    @staticmethod
    def shared() -> Runtime: ...
    def statistics(self) -> dict[str, int]: ...
    def freeze_kernels(self, frozen: bool) -> None: ...
    def pause_tuning(self) -> None: ...
    def resume_tuning(self) -> None: ...
    def wait_for_tuning(self) -> None: ...

class Parameter:
    name: str
    python_type: str
    default_value: str

class OperatorDescription:
    name: str
    class_name: str
    inputs: list[str]
    required_inputs: int
    outputs: list[str]
    parameters: list[Parameter]

class ProblemLine:
    label: str
    operator_name: str
    call: str
    inputs: dict[str, Spec]
    outputs: dict[str, Spec]
    def __init__(self, line: str, /) -> None: ...
    @staticmethod
    def is_blank(line: str, /) -> bool: ...

# What operators and networks have in common. It does not exist at run time.
class _Callable:
    def output_specs(self, inputs: list[Any], /) -> list[Spec]: ...
    def locate(self, inputs: list[Any], outputs: list[Any], /) -> tuple[Device, int]: ...
    def allocate(self, inputs: list[Any], stream: Stream, /) -> list[Tensor]: ...
    def call(self, inputs: list[Any], stream: int, /) -> list[Tensor]: ...
    def run(self, inputs: list[Any], outputs: list[Any], stream: int, workspace: Any) -> None: ...

class Operator(_Callable):
    text: str
    description: OperatorDescription  # with the operands and results of its expression
    def __init__(self, call: str, runtime: Runtime | None = None) -> None: ...
    def workspace_bytes(self, inputs: list[Any], outputs: list[Any], stream: int, /) -> int: ...
    def problem(self, inputs: list[Any], outputs: list[Any], /) -> ProblemLine: ...
    def tiling(self, inputs: list[Any], /) -> dict[str, Any]: ...

class Graph:
    input_names: list[str]
    output_names: list[str]
    @staticmethod
    def parse(text: str, constants: dict[str, Any], /) -> Graph: ...
    @staticmethod
    def load(path: str, /) -> Graph: ...
    def save(self, path: str, /) -> None: ...
    def text(self) -> str: ...

class NetworkStep:
    problem: ProblemLine | None
    nodes: list[str]
    sources: list[int]

class NetworkPlan:
    steps: list[NetworkStep]
    rivals: list[NetworkStep]
    outputs: list[Spec]
    arena_bytes: int
    peak_live_bytes: int

class Network(_Callable):
    graph: Graph
    def __init__(
        self, graph: Graph, target: str | None, runtime: Runtime | None, resident: dict[str, Any]
    ) -> None: ...
    def plan(self, inputs: list[Any], outputs: list[Any], /) -> NetworkPlan: ...

Expectations: TypeAlias = Sequence[tuple[Callable[[], Any], int]]

class Conditions:
    def __init__(
        self,
        plain_types: Sequence[type],
        usual_state: Expectations,
        admits_state: Callable[[], bool],
        records_gradients: Callable[[], bool],
        to_capsule: Callable[[Any], Any] | None,
    ) -> None: ...

class Launch:
    def __init__(
        self,
        operator: Operator,
        inputs: list[Any],
        outputs: list[Any],
        make_outputs: Sequence[Callable[[], Any]],
        current_stream: Callable[[], int],
        make_scratch: Callable[[int], Any] | None,
        expectations: Expectations,
    ) -> None: ...

class Shortcuts:
    def __init__(self, conditions: Conditions, /) -> None: ...
    def admits(self, tensors: tuple[Any, ...], /) -> bool: ...
    def add(self, tensors: tuple[Any, ...], way: Launch | Callable[..., Any], /) -> None: ...
    def take(self, tensors: tuple[Any, ...], /) -> Any: ...

def list_operators() -> list[OperatorDescription]: ...
def needs_capsules(tensor_type: type, /) -> bool: ...
def signature_of(tensors: list[Any], /) -> bytes | None: ...
def read_words(objects: list[Any], path: list[int], count: int, /) -> bytes: ...
def devices() -> list[str]: ...

__version__: str

class CandidateReport:
    name: str
    seconds: float
    reason: str

class ProblemReport:
    line: str
    choice: str
    origin: str
    seconds: float
    candidates: list[CandidateReport]
    error: str

class WorkloadLine:
    problems: list[ProblemLine]
    def __init__(self, text: str, place: str) -> None: ...

def read_workload(path: str) -> list[WorkloadLine]: ...
def tune(
    runtime: Runtime,
    target: str | None,
    lines: Sequence[WorkloadLine],
    network_steps: Sequence[int],
    budget_seconds: float | None,
    exhaustive: bool,
    retune: bool,
) -> list[ProblemReport]: ...
def explain(
    runtime: Runtime, target: str | None, lines: Sequence[WorkloadLine]
) -> list[ProblemReport]: ...
def preload(runtime: Runtime, target: str | None, lines: Sequence[WorkloadLine]) -> None: ...
