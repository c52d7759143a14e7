"""An ensemble of PyTorch modules. The objectives take its log-likelihoods as they are."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "pacsquared.torch needs PyTorch: pip install 'pacsquared[torch]'", name="torch"
    )

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from pacsquared._checks import check_count
from pacsquared.errors import InputError

__all__ = ["Ensemble"]


class Ensemble(nn.Module):
    """Independently initialised copies of a network, whose outputs are stacked on a first axis.

    Every member sees the same input. Each has its own dropout masks and its own buffers, such as
    batch normalisation's running statistics, and ``train()`` and ``eval()`` reach them all.

    Args:
        factory: Builds one newly initialised module each time it is called.
        members: How many to build.
        vectorize: Whether to run the members as one ``torch.vmap`` call. False runs them in turn,
            which suits any module and has the same ``state_dict``.

    Attributes:
        members: The members, each an ordinary module.
    """

    def __init__(
        self, factory: Callable[[], nn.Module], members: int = 4, *, vectorize: bool = True
    ) -> None:
        super().__init__()
        check_count("members", members)
        if isinstance(factory, nn.Module) or not callable(factory):
            raise InputError("pass a function that builds a new module, such as lambda: Net()")
        built = [factory() for _ in range(members)]
        if not all(isinstance(member, nn.Module) for member in built):
            raise InputError(f"the factory must return a module, not {type(built[0]).__name__}")
        if vectorize and (obstacle := _obstacle(built)):
            raise InputError(f"{obstacle}, so they cannot run as one; pass vectorize=False")
        if members > 1 and _start_equal(built[0], built[1]):
            raise InputError(
                "the members start equal and would never part; initialise some layer afresh in "
                "the factory, and set the seed outside it"
            )
        self.members = nn.ModuleList(built)
        self.vectorize = vectorize

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Return the members' output, with each tensor in it shaped ``[members, ...]``."""
        if not self.vectorize:
            return tree_map(_stack, *(member(*args, **kwargs) for member in self.members))
        first = self.members[0]
        parameters = tree_map(_stack, *(dict(m.named_parameters()) for m in self.members))
        buffers = [dict(member.named_buffers()) for member in self.members]

        def run(state: dict[str, Tensor]) -> tuple[Any, dict[str, Tensor]]:
            output = torch.func.functional_call(first, state, args, kwargs)
            return output, {name: state[name] for name in buffers[0]}

        state = parameters | tree_map(_stack, *buffers)
        output, updated = torch.vmap(run, randomness="different")(state)
        if any(module.training for module in first.modules()):
            with torch.no_grad():
                for index, own in enumerate(buffers):
                    for name, buffer in own.items():
                        buffer.copy_(updated[name][index])
        return output


def _stack(*tensors: Tensor) -> Tensor:
    return torch.stack(tensors)


def _obstacle(members: list[nn.Module]) -> str | None:
    """Why the first member's code could not stand in for all of theirs under ``vmap``."""
    for layer in members[0].modules():
        kind = type(layer).__name__
        if isinstance(layer, nn.RNNBase | nn.RNNCellBase | nn.modules.lazy.LazyModuleMixin):
            return f"the members hold a {kind}"
        if getattr(layer, "track_running_stats", False) and getattr(layer, "momentum", 0) is None:
            return f"the members hold a {kind} with momentum=None"
    layouts = [(repr(m), [tensor.shape for tensor in m.parameters()]) for m in members]
    if any(layout != layouts[0] for layout in layouts):
        return "the members differ in their layers or settings"
    for layers in zip(*(member.modules() for member in members), strict=True):
        for name, value in vars(layers[0]).items():
            # A tensor that is neither parameter nor buffer would be the first member's for all.
            loose = isinstance(value, Tensor) and not _is_derived(layers[0], name)
            if loose and not all(_equal(value, getattr(layer, name)) for layer in layers):
                return f"the members differ in {name!r}, which is not a parameter or a buffer"
    return None


def _is_derived(layer: nn.Module, name: str) -> bool:
    """Whether a hook such as ``spectral_norm`` recomputes this attribute in each call."""
    return any(own.startswith(f"{name}_") for own, _ in layer.named_parameters(recurse=False))


def _start_equal(one: nn.Module, other: nn.Module) -> bool:
    tensors = [[*member.parameters(), *member.buffers()] for member in (one, other)]
    if any(nn.parameter.is_lazy(tensor) or tensor.is_meta for tensor in tensors[0]):
        return False
    return len(tensors[0]) == len(tensors[1]) and all(map(_equal, *tensors))


def _equal(one: Tensor, other: Tensor) -> bool:
    return one.is_meta or torch.equal(one, other)
