"""An ensemble of PyTorch modules. The objectives take its log-likelihoods as they are."""

import inspect
from collections.abc import Callable
from contextlib import suppress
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

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
# Convolutions derive the last from their padding.
_BOOKKEEPING = {*vars(nn.Module()), "_reversed_padding_repeated_twice"} - {"training"}


class Ensemble(nn.Module):
    """Independently initialised copies of a network, whose outputs are stacked on a first axis.

    Every member sees the same input. Each has its own dropout masks and its own buffers, such as
    batch normalisation's running statistics, and ``train()`` and ``eval()`` reach them all.

    Args:
        factory: Builds one newly initialised module each time it is called.
        members: How many to build.
        vectorize: Whether to run the members as one ``torch.vmap`` call, wherever that gives the
            result of running them in turn. False always runs them in turn, which suits any
            module and has the same ``state_dict``.

    Attributes:
        members: The members, each an ordinary module.

    Example:
        >>> import torch
        >>> from pacsquared.torch import Ensemble
        >>> Ensemble(lambda: torch.nn.Linear(3, 2), members=4)(torch.ones(5, 3)).shape
        torch.Size([4, 5, 2])
    """

    _beyond_vmap = False

    def __init__(
        self, factory: Callable[[], nn.Module], members: int = 4, *, vectorize: bool = True
    ) -> None:
        super().__init__()
        check_count("members", members)
        if isinstance(factory, nn.Module) or not callable(factory):
            raise InputError("pass a function that builds a new module, such as lambda: Net()")
        try:
            inspect.signature(factory).bind()
        except TypeError:
            raise InputError("the factory must take no arguments, as lambda: Net(3) does") from None
        except ValueError:  # It has no signature to check.
            pass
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
        """Run every member.

        Args:
            *args: Passed to each member.
            **kwargs: Passed to each member.

        Returns:
            The members' output, with each tensor in it shaped ``[members, ...]``.
        """
        if not self.vectorize or self._beyond_vmap or not _interchangeable(self.members):
            return self._in_turn(args, kwargs)
        if torch.compiler.is_compiling():
            return self._as_one(args, kwargs)
        before = [(layer, dict(vars(layer))) for layer in self.members[0].modules()]
        with suppress(RuntimeError, TypeError, ValueError):
            return self._as_one(args, kwargs, before)
        for layer, attributes in before:
            vars(layer).clear()
            vars(layer).update(attributes)
        output = self._in_turn(args, kwargs)  # If the input was at fault, this says so.
        self._beyond_vmap = True
        return output

    def _in_turn(self, args: Any, kwargs: Any) -> Any:
        return tree_map(_stack, *(member(*args, **kwargs) for member in self.members))

    def _as_one(self, args: Any, kwargs: Any, before: Any = ()) -> Any:
        """Run the first member's code on all members' tensors. If it fails, they are untouched."""
        first = self.members[0]
        parameters = tree_map(_stack, *(dict(m.named_parameters()) for m in self.members))
        buffers = [dict(member.named_buffers()) for member in self.members]

        def run(state: dict[str, Tensor]) -> tuple[Any, dict[str, Tensor]]:
            output = torch.func.functional_call(first, state, args, kwargs)
            return output, {name: state[name] for name in buffers[0]}

        state = parameters | tree_map(_stack, *buffers)
        output, updated = torch.vmap(run, randomness="different")(state)
        if not all(_same_attributes(vars(layer), attributes) for layer, attributes in before):
            raise RuntimeError("forward sets an attribute, which only the first member would keep")
        training = any(module.training for module in first.modules())
        with torch.no_grad():
            for index, own in enumerate(buffers):
                for name, buffer in own.items():
                    new = updated[name][index]
                    if training or (before and not _equal(buffer, new)):
                        buffer.copy_(new)
        return output


def _stack(*tensors: Any) -> Tensor | None:
    if all(tensor is None for tensor in tensors):
        return None
    if not all(isinstance(t, Tensor) and t.shape == tensors[0].shape for t in tensors):
        found = [tuple(t.shape) if isinstance(t, Tensor) else type(t).__name__ for t in tensors]
        raise InputError(f"every member must return tensors of the same shapes, not {found}")
    return torch.stack(tensors)


def _interchangeable(members: nn.ModuleList) -> bool:
    """Whether the first member's code does, at this moment, what each member's own would.

    Modes, hooks and attributes can change at any time, so this is asked at every call.
    """
    if any(getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS):
        return False
    trees = [list(member.modules()) for member in members]
    if any(len(tree) != len(trees[0]) for tree in trees):
        return False
    for first, *others in zip(*trees, strict=True):
        # vmap has no sparse gradients, and these rescale their weights in place.
        if getattr(first, "sparse", False) is True or getattr(first, "max_norm", None) is not None:
            return False
        if any(getattr(layer, hooks) for layer in (first, *others) for hooks in _HOOKS):
            return False
        for other in others:
            if type(other) is not type(first) or (other is first and first._buffers):
                return False
            if not _same_attributes(vars(first), vars(other)):
                return False
    return True


def _same_attributes(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return len(one) == len(other) and all(
        name in _BOOKKEEPING or (name in other and _same(value, other[name]))
        for name, value in one.items()
    )


def _same(one: Any, other: Any) -> bool:
    """Whether two values are sure to act alike. Mutable ones are not, unless they are one."""
    if isinstance(one, bool | int | float | str):
        return type(one) is type(other) and bool(one == other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return one is other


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
