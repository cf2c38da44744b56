"""torch.compile(model, backend="tilewright") without gradients."""

import copy
import gc
import weakref

import pytest
import torch
from tilewright.torch import report
from tilewright.torch._backend._fingerprint import fingerprint
from tilewright.torch._backend._foreach import announce_writes
from tilewright.torch._backend._runner import RUNNERS
from tilewright.torch._backend._weights import Snapshot, lend
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn import functional as F  # noqa: N812


@pytest.fixture(autouse=True)
def exact_inference():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def compiled(model, dynamic=None, **options):
    options = {"strict": True, **options}
    return torch.compile(
        model, backend="tilewright", fullgraph=True, dynamic=dynamic, options=options
    )


def assert_same(result, expected, tolerance=1e-4):
    torch.testing.assert_close(result, expected, rtol=tolerance, atol=tolerance, check_stride=True)


def block(device):
    model = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    model[1].running_var.uniform_(0.5, 2)
    return model.to(device).eval(), torch.randn(2, 2, 5, 5, device=device)


def test_a_block_is_one_fused_problem_and_shows_in_the_profiler(device):
    model, x = block(device)
    fast = compiled(model)
    assert_same(fast(x), model(x))
    found = report(fast, x)
    assert [each.layer for each in found.served] == ["0", "1", "2"]
    ((line, layer),) = found.problems
    assert ("activation=relu" in line, "constant_weight=true" in line, layer) == (True, True, "0")
    assert not found.left
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fast(x)
    names = [event.name for event in profile.events()]
    assert "tilewright::network" in names and "aten::convolution" not in names


def train_a_step(model, x):
    with torch.enable_grad():
        model(x).sum().backward()
    torch.optim.SGD(model.parameters(), 0.1, fused=True).step()


def swap_data(model, x):
    model[1].weight.data, model[1].running_var.data = (
        model[1].running_var.data,
        model[1].weight.data,
    )


CHANGES = {
    "load_state_dict": lambda model, x: model.load_state_dict(block(x.device)[0].state_dict()),
    "assign": lambda model, x: model.load_state_dict(block(x.device)[0].state_dict(), assign=True),
    "in place": lambda model, x: model[0].weight.mul_(2),
    "through data": lambda model, x: model[0].weight.data[0].neg_(),
    "new data": lambda model, x: setattr(model[1].bias, "data", model[1].bias + 1),
    "swapped data": swap_data,
    "statistics": lambda model, x: (model.train()(x), model.eval()),
    "fused optimizer": train_a_step,
    "foreach": lambda model, x: torch._foreach_mul_([p.data for p in model.parameters()], -1),
}


def test_every_graph_follows_every_change_of_the_weights(device):
    model, x = block(device)
    first, second = compiled(model), compiled(lambda x: model(x) + 0)
    for name, change in CHANGES.items():
        before = [first(x) for _ in range(16)][0], [second(x) for _ in range(16)][0]
        change(model, x)
        expected = model(x)
        assert not torch.allclose(before[0], expected), name
        assert torch.allclose(first(x), expected, atol=1e-4), name
        assert_same(second(x), expected)
    assert not report(first, x).notes


def test_weights_that_are_read_in_place_may_change_move_and_be_replaced(device):
    model = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8)).to(device)
    x, fast, weight = torch.randn(4, 8, device=device), compiled(model), model[1].weight

    def move():  # as sharding does: the same storage and values, at another address
        storage, values = weight.untyped_storage(), weight.clone()
        storage.resize_(0)
        others = [torch.full_like(values, torch.nan) for _ in range(8)]
        storage.resize_(values.nbytes)
        weight.data.copy_(values)
        return others

    for change in (weight.data.neg_, move, lambda: setattr(weight, "data", weight * 2)):
        assert_same(fast(x), model(x))
        _held = change()
        assert_same(fast(x), model(x))


def test_lending_a_weight_neither_touches_nor_keeps_it(device):
    weight = torch.arange(6.0, device=device)
    snapshot, storage = Snapshot([weight]), weakref.ref(weight.untyped_storage())
    lent = lend({"view": weight[2:].view(2, 2).T, "computed": weight * 2}, [weight])
    assert list(lent) == ["view"] and lent["view"].tolist() == [[2, 4], [3, 5]]
    address = lent["view"].data_ptr()
    assert snapshot.is_untouched([weight]) and address == weight[2:].data_ptr()
    del weight
    assert storage() is None


def test_a_fingerprint_changes_with_the_memory_and_its_mark():
    one, other = nn.Parameter(torch.ones(2)), torch.ones(2)
    torch._lazy_clone(one)
    seen = [fingerprint([one])]
    one.sum()
    assert fingerprint([one]) == seen[0] is not None
    one.data.add_(1)
    seen.append(fingerprint([one]))
    one.data = other
    assert len({*seen, fingerprint([one])}) == 3


def test_optimizers_are_unchanged_by_announcing_their_writes():
    def steps():
        weights = [nn.Parameter(torch.arange(3.0)) for _ in range(2)]
        for weight, kind in zip(weights, ("foreach", "fused"), strict=True):
            weight.grad = weight - 1
            torch.optim.AdamW([weight], **{kind: True}).step()
        return weights

    expected, library = steps(), announce_writes()
    torch.testing.assert_close(steps(), expected, rtol=0, atol=0)
    assert "aten/_fused_adamw_/BackendSelect" in library._op_impls
    library._destroy()
    announce_writes.cache_clear()


def test_weights_that_keep_changing_or_are_shared_with_numpy_are_read_in_place():
    model, x = block("cpu")
    fast = compiled(model)
    for _ in range(12):
        model[0].weight.data.add_(0.01)
        assert_same(fast(x), model(x))
    assert report(fast, x).notes

    torch.compiler.reset()
    array = model[0].weight.detach().numpy()
    for _ in range(2):
        array *= 2
        assert_same(fast(x), model(x))


def test_models_that_share_a_graph_have_their_own_weights_for_as_long_as_they_live(device):
    (one, x), (other, _) = block(device), block(device)
    fast = compiled(lambda model, x: model(x))
    known = set(RUNNERS)
    assert_same([fast(each, x) for each in (one, other, one)], [one(x), other(x), one(x)])
    (runner,) = [RUNNERS[key] for key in set(RUNNERS) - known]
    assert len(runner._copies) == 2
    del other
    gc.collect()
    assert len(runner._copies) == 1


def test_mutations_aliases_and_strides_are_pytorchs(device):
    def function(x, state):
        state.mul_(0.5).add_(x.sum(0))
        y = x.softmax(0).T
        return y, y[1:], x[0], state, x.clone(), (x.T + 1), x.amax().expand(2, 2)

    x = torch.randn(3, 8, device=device)[:, ::2]
    ours, theirs = torch.ones(2, 4, device=device)
    results = compiled(function)(x, ours)
    assert_same((results, ours), (function(x, theirs), theirs))
    address = [each.untyped_storage().data_ptr() for each in (*results, x, ours)]
    assert address[0] == address[1] and address[2] == address[-2] != address[4]
    assert results[3] is ours


def test_one_graph_serves_every_size(device):
    conv = nn.Conv2d(2, 4, 3, stride=2).to(device)

    def function(x, count):
        y = F.interpolate(conv(x).relu(), size=x.shape[2:])
        return y.flatten(2).mT.reshape(x.shape[0], -1)[:, -count:].softmax(1)

    fast = compiled(function, dynamic=True)
    for place, (batch, height, count) in enumerate([(3, 9, 5), (4, 12, 6)]):
        x = torch.randn(batch, 2, height, 7, device=device)
        with torch.compiler.set_stance("fail_on_recompile" if place else "default"):
            assert_same(fast(x, count), function(x, count))


def test_autocast_and_parametrized_weights_are_folded(device):
    class Subclass(nn.Conv1d):
        def forward(self, x):
            return F.conv1d(x, self.weight * 2, self.bias).tanh()

    normalized = nn.utils.parametrizations.weight_norm(Subclass(2, 4, 1))
    model = nn.Sequential(normalized, nn.Linear(3, 2)).to(device)
    x, fast = torch.randn(1, 2, 3, device=device), compiled(model)
    for _ in range(2):
        with torch.autocast(device, torch.bfloat16):
            assert_same(fast(x), model(x), 2e-2)
            assert "constant_weight=true" in report(fast, x).problems[-1][0]
        normalized.parametrizations.weight.original0.data.mul_(0.5)


def test_a_transformer_layer_is_served_whole(device):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation=F.silu)
    layer, x = layer.to(device).eval(), torch.randn(2, 5, 8, device=device)
    assert_same(compiled(layer)(x), layer(x))


def test_inductor_takes_the_rest_and_strict_refuses_it(device):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding, self.head = nn.Embedding(6, 4), nn.Linear(4, 6)
            self.head.weight = self.embedding.weight
            self.last = nn.Linear(6, 2)

        def forward(self, tokens):
            logits = self.head(self.embedding(tokens))
            return self.last(logits.sort().values).double() * 2

    model, tokens = Model().to(device), torch.tensor([[1, 5, 2]], device=device)
    with pytest.raises(BackendCompilerFailed, match="aten.embedding in embedding: no operator"):
        compiled(model)(tokens)
    fast = torch.compile(model, backend="tilewright", mode="reduce-overhead")
    for _ in range(4):
        assert_same(fast(tokens), model(tokens))
        for weight in (model.head.weight, model.last.weight):
            weight.data.mul_(1.5)
    found = report(fast, tokens)
    assert [each.layer for each in found.served] == ["head", "last"]
    assert "aten.sort: no operator serves it" in str(found) and "float64" in str(found)


def test_an_unknown_option_is_refused():
    with pytest.raises(BackendCompilerFailed, match="strct"):
        compiled(torch.relu, strct=True)(torch.ones(1))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")
def test_a_call_can_be_captured_even_just_after_a_change():
    model, x = block("cuda")
    fast = compiled(model)
    fast(x)
    for _ in range(2):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = fast(x)
        x.normal_()
        graph.replay()
        assert_same(y, copy.deepcopy(model)(x))
        model[0].weight.data.neg_()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")
def test_calls_run_in_the_order_of_the_current_cuda_stream():
    model, x = block("cuda")
    fast, expected = compiled(model), copy.deepcopy(model)(x)
    fast(x)
    torch.cuda.synchronize()
    results = []
    for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            late = torch.zeros_like(x)
            for _ in range(2):  # the first call on a stream may wait for it
                late.zero_()
                torch.cuda._sleep(20_000_000)
                results.append(fast(late.copy_(x)))
    torch.cuda.synchronize()
    assert_same(results, [expected] * 4)
