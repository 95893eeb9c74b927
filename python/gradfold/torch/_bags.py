"""`segment_reduce` and `EmbeddingBag`."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from gradfold import _arrays, _core, _reduction
from gradfold.torch import _autograd
from gradfold.torch._cpu import array
from gradfold.torch._eager import TableGradient


def segment_reduce(
    values: Tensor,
    reduce: str,
    *,
    offsets: Tensor | None = None,
    lengths: Tensor | None = None,
    ids: Tensor | None = None,
    num_segments: int | None = None,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
    padding_idx: int | None = None,
    axis: _reduction.Axis = 0,
    sparse: bool = False,
) -> Tensor:
    """As `gradfold.ops.segment_reduce`, differentiable in `values` and `weights`.

    With `indices` and `sparse=True`, the gradient of `values` is a sparse tensor of distinct rows.

    The other arguments and the errors are as in that function, with tensors for arrays.
    """
    if sparse and indices is None:
        raise ValueError("a sparse gradient needs indices")
    axes = range(values.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    layout = [offsets, lengths, ids, num_segments, indices, weights, padding_idx, list(axes)]
    return _autograd.reduce([values, reduce, *layout], TableGradient(sparse))[0]


def _table_like(weight: Tensor) -> Tensor:
    """Return an empty tensor on huge pages, where the system has them."""
    table = torch.empty_like(weight, memory_format=torch.contiguous_format)
    if table.is_cpu and type(table) is Tensor:
        _core.advise_huge_pages(table.view(torch.uint8).numpy())
    return table


class EmbeddingBag(torch.nn.EmbeddingBag):
    """A drop-in `torch.nn.EmbeddingBag`, whose `mode` may be any reducer.

    Given `optimizer` ("sgd", "adagrad" or "adam"), each backward pass updates the rows that were
    used, and leaves `weight.grad` unset. `lr` may be changed between steps, and the optimiser's
    state is in `state_dict()`. See `gradfold.ops.sparse_update` for `betas` and `eps`.
    """

    _STATE = ("squares", "means", "steps")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        optimizer: str | None = None,
        lr: float = 0.01,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float | None = None,
    ) -> None:
        super().__init__(
            num_embeddings,
            embedding_dim,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            _weight,
            include_last_offset,
            padding_idx,
            device,
            dtype,
        )
        if scale_grad_by_freq and optimizer is not None:
            raise ValueError("scale_grad_by_freq does not work with a fused optimizer")
        _reduction.reducer_named(mode, False)
        # A table that the caller supplied stays shared with them.
        if _weight is None:
            self.weight.data = _table_like(self.weight).copy_(self.weight.data)
        self.optimizer, self.lr, self.betas, self.eps = optimizer, lr, betas, eps
        if optimizer is not None:
            for name in self._STATE[: _reduction.state_count(optimizer)]:
                self.register_buffer(name, _table_like(self.weight).zero_())
        if optimizer == "adam":
            self.register_buffer("steps", self.weight.new_zeros((), dtype=torch.int64))

    def _optimizer_state(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self._STATE if hasattr(self, name)}

    def reset_parameters(self) -> None:
        """Draw a new table, and start the optimiser afresh."""
        super().reset_parameters()
        for state in self._optimizer_state().values():
            state.zero_()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "EmbeddingBag":
        # State that leaves the meta device, as in skip_init, would hold whatever the memory held.
        unset = [name for name, state in self._optimizer_state().items() if state.is_meta]
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        for name in unset:
            self.get_buffer(name).zero_()
        return self

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """Pool each bag. The arguments are those of `torch.nn.EmbeddingBag.forward`."""
        if per_sample_weights is not None and per_sample_weights.shape != input.shape:
            raise ValueError(
                f"per_sample_weights must have the input's shape {tuple(input.shape)}; "
                f"got {tuple(per_sample_weights.shape)}"
            )
        indices = input.reshape(-1)
        weights = None if per_sample_weights is None else per_sample_weights.reshape(-1)
        if input.ndim == 2 and offsets is None:
            offsets = torch.arange(input.shape[0] + 1, device=input.device) * input.shape[1]
        elif input.ndim != 1 or offsets is None or offsets.ndim != 1:
            raise ValueError("input must be 2-D with no offsets, or 1-D with 1-D offsets")
        elif not self.include_last_offset:
            offsets = torch.cat(
                [offsets, offsets.new_full([1], len(indices) if len(offsets) else 0)]
            )
        may_end_early = input.ndim == 1 and (self.include_last_offset or len(offsets) == 1)
        if may_end_early and len(offsets) and not offsets.is_meta:
            # Indices past the last offset belong to no bag.
            indices = indices[: offsets[-1]]
            weights = None if weights is None else weights[: offsets[-1]]
        table = self.weight
        if self.max_norm is not None and not table.is_meta:
            torch.embedding_renorm_(table.detach(), indices, self.max_norm, self.norm_type)

        step = None
        if self.optimizer is not None:
            if not table.is_leaf:
                raise ValueError(
                    "a fused optimizer cannot update a table that is computed, as by a "
                    "parametrization; make the bag without optimizer"
                )
            step = partial(self._step, table, self._optimizer_state())
        layout = [offsets, None, None, None, indices, weights, self.padding_idx, [0]]
        return _autograd.reduce(
            [table, self.mode, *layout], TableGradient(self.sparse, self.scale_grad_by_freq, step)
        )[0]

    def _step(
        self,
        table: Tensor,
        state: dict[str, Tensor],
        bag: _reduction.Reduction,
        gradient: _arrays.Array,
        saved: _arrays.Array,
    ) -> None:
        count = int(state["steps"].add_(1)) if "steps" in state else 1
        written = [table, *(tensor for name, tensor in state.items() if name != "steps")]
        weight, *moments = map(array, written)
        optimizer = str(self.optimizer)
        bag.update(
            gradient, saved, weight, optimizer, self.lr, moments, count, self.betas, self.eps
        )
        for tensor in written:
            torch.autograd.graph.increment_version(tensor)
