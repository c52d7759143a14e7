import copy
import io

import pytest
import torch
from torch import nn

import pacsquared as p2
from pacsquared.torch import Ensemble

MEMBERS, ROWS, CLASSES = 3, 7, 4


def network():
    return nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(18, CLASSES)
    )


@pytest.fixture
def batch():
    return torch.randn(ROWS, 1, 5, 5), torch.arange(ROWS) % CLASSES


def loss_of(ensemble, x, y):
    log_lik = torch.distributions.Categorical(logits=ensemble(x), validate_args=False).log_prob(y)
    return p2.SecondOrder()(log_lik).mean()


def in_turn(ensemble):
    twin = copy.deepcopy(ensemble)
    twin.vectorize = False
    return twin


def assert_same_step(one, other, **tolerance):
    gradients = [[p.grad for p in ensemble.parameters()] for ensemble in (one, other)]
    torch.testing.assert_close(*gradients, **tolerance)
    torch.testing.assert_close(one.state_dict(), other.state_dict(), **tolerance)


def test_vectorised_members_train_and_predict_as_separate_modules(batch):
    ensemble = Ensemble(network, MEMBERS)
    twin = in_turn(ensemble)
    for model in (ensemble, twin):
        loss_of(model, *batch).backward()
    assert_same_step(ensemble, twin)
    assert len({float(member[1].running_mean[0]) for member in ensemble.members}) == MEMBERS

    output = ensemble.eval()(batch[0])
    assert output.shape == (MEMBERS, ROWS, CLASSES)
    torch.testing.assert_close(output, torch.stack([m(batch[0]) for m in twin.eval().members]))
    torch.testing.assert_close(ensemble(batch[0][:1]), output[:, :1])
    torch.testing.assert_close(ensemble.state_dict(), twin.state_dict())


def test_each_member_has_its_own_dropout_until_eval():
    ensemble = Ensemble(lambda: nn.Sequential(nn.Linear(2, 64), nn.Dropout()), MEMBERS)
    x = torch.ones(1, 2)
    assert len((ensemble(x) == 0).unique(dim=0)) == MEMBERS
    assert (ensemble.eval()(x) != 0).all()


def test_a_state_dict_restores_weights_and_running_statistics(batch):
    ensemble, file = Ensemble(network, MEMBERS), io.BytesIO()
    ensemble(batch[0])
    torch.save(ensemble.state_dict(), file)
    file.seek(0)
    restored = Ensemble(network, MEMBERS)
    restored.load_state_dict(torch.load(file, weights_only=True))
    assert torch.equal(restored.eval()(batch[0]), ensemble.eval()(batch[0]))


def test_a_whole_step_compiles_as_one_graph(batch):
    ensemble = Ensemble(network, MEMBERS)
    twin = in_turn(ensemble)
    torch.compile(loss_of, fullgraph=True, backend="aot_eager")(ensemble, *batch).backward()
    loss_of(twin, *batch).backward()
    assert_same_step(ensemble, twin)


def test_autocast_runs_the_members_in_half_precision_and_the_loss_in_single(batch):
    ensemble = Ensemble(network, MEMBERS)
    twin = in_turn(ensemble)
    for model in (ensemble, twin):
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_of(model, *batch)
        assert loss.dtype == torch.float32
        loss.backward()
    assert_same_step(ensemble, twin, atol=0.01, rtol=0.02)


class Unusual(nn.Module):
    """Tied and frozen weights, a buffer that is assigned anew, a keyword and nested outputs."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
        self.second.weight = self.first.weight
        self.first.bias.requires_grad_(False)
        self.register_buffer("seen", torch.zeros(2))

    def forward(self, x, *, shift):
        hidden = self.first(x)
        self.seen = self.seen + hidden.detach().sum(0)
        return {"output": (self.second(hidden) + shift, hidden)}


def test_an_unusual_module_behaves_as_it_does_alone():
    ensemble, x = Ensemble(Unusual, MEMBERS).double(), torch.randn(ROWS, 2).double()
    twin = in_turn(ensemble)
    outputs = [model(x, shift=1.0) for model in (ensemble, twin)]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output["output"][0].square().sum().backward()
    assert_same_step(ensemble, twin)


def with_features():
    module = nn.Linear(2, 2)
    module.features = torch.randn(2)
    return module


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: nn.GRU(2, 2), "hold a GRU"),
        (lambda: nn.LazyLinear(2), "hold a LazyLinear"),
        (lambda: nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2, momentum=None)), "momentum"),
        (lambda: nn.Sequential(nn.Linear(2, 2), nn.Dropout(torch.rand(()).item())), "settings"),
        (with_features, "'features'"),
    ],
)
def test_what_cannot_be_vectorised_is_refused_and_runs_in_turn(factory, message):
    with pytest.raises(p2.InputError, match=f"{message}.*vectorize=False"):
        Ensemble(factory)
    output = Ensemble(factory, MEMBERS, vectorize=False)(torch.ones(ROWS, 2))
    assert (output[0] if isinstance(output, tuple) else output).shape == (MEMBERS, ROWS, 2)


def test_a_factory_must_build_new_and_different_modules():
    module = network()
    for factory, message in [
        (module, "a function that builds"),
        (lambda: None, "must return a module"),
        (lambda: module, "start equal"),
        (lambda: copy.deepcopy(module), "start equal"),
    ]:
        with pytest.raises(p2.InputError, match=message):
            Ensemble(factory)


def test_an_ordinary_loop_finds_two_modes_only_at_second_order():
    x = torch.randn(200, 1)
    y = x + 3 * torch.randn(200, 1).sign() + torch.randn(200, 1)
    start = Ensemble(lambda: nn.Linear(1, 1), 2)

    def held_out_nll(objective):
        ensemble = copy.deepcopy(start)
        optimiser = torch.optim.Adam(ensemble.parameters(), 0.1)
        for _ in range(100):
            optimiser.zero_grad()
            objective(-0.5 * (ensemble(x[:100]) - y[:100]).square().sum(-1)).mean().backward()
            optimiser.step()
        return p2.Mixture()(-0.5 * (ensemble(x[100:]) - y[100:]).square().sum(-1)).mean().item()

    # Up to a constant, the best two lines score 0.5 + ln 2 and the best single line 5.
    assert held_out_nll(p2.Mixture()) < 1.5
    assert held_out_nll(p2.FirstOrder()) > 4


class Counting(nn.Linear):
    """Keeps a Python number up to date."""

    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * self.calls


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if self.bias.sum() > 0 else -x)


def scaled():
    module = nn.Sequential(nn.Linear(2, 2), nn.LeakyReLU())
    module.forward = lambda x, factor=torch.rand(()).item(): factor * module[0](x)  # noqa: B008
    return module


def normalised():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.LeakyReLU())


def square_output(member):
    member[0].register_forward_hook(lambda module, inputs, output: output**2)


def halve_gradient(member):
    member[2].register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] / 2,))


@pytest.mark.parametrize(
    ("factory", "change"),
    [
        pytest.param(lambda: nn.utils.spectral_norm(nn.Linear(2, 3)), None, id="spectral hook"),
        pytest.param(
            lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(2, 3)), None, id="spectral"
        ),
        pytest.param(lambda: nn.Embedding(5, 3, sparse=True), None, id="sparse"),
        pytest.param(lambda: nn.Embedding(5, 3, max_norm=0.5), None, id="max_norm"),
        pytest.param(lambda: Counting(2, 3), None, id="sets an attribute"),
        pytest.param(lambda: Branching(2, 3), None, id="branches on a value"),
        pytest.param(scaled, None, id="a closure of its own"),
        pytest.param(normalised, nn.Module.eval, id="one in eval mode"),
        pytest.param(normalised, square_output, id="one with a hook"),
        pytest.param(normalised, halve_gradient, id="one with a backward hook"),
        pytest.param(normalised, lambda m: setattr(m[2], "negative_slope", 1), id="a new setting"),
        pytest.param(normalised, lambda m: m.append(nn.Tanh()), id="a new layer"),
    ],
)
def test_any_members_give_the_result_of_running_them_in_turn(factory, change):
    both, outputs = [], []
    for vectorize in (True, False):
        torch.manual_seed(0)
        both.append(ensemble := Ensemble(factory, MEMBERS, vectorize=vectorize))
        embeds = isinstance(ensemble.members[0], nn.Embedding)
        x = torch.arange(ROWS) % 5 if embeds else torch.randn(ROWS, 2)
        ensemble(x)
        if change:
            change(ensemble.members[1])
        outputs.append(ensemble(x))
        outputs[-1].sin().sum().backward()
    torch.testing.assert_close(*outputs)
    assert_same_step(*both)


def test_ordinary_members_run_as_one_also_after_a_bad_input(batch, monkeypatch):
    ensemble = Ensemble(network, MEMBERS)
    with pytest.raises(RuntimeError, match="channels"):
        ensemble(torch.ones(ROWS, 3, 5, 5))
    monkeypatch.delattr(Ensemble, "_in_turn")
    assert ensemble(batch[0]).shape == (MEMBERS, ROWS, CLASSES)


def test_a_buffer_that_changes_in_eval_mode_is_kept():
    ensemble, x = Ensemble(Unusual, MEMBERS).eval(), torch.randn(ROWS, 2)
    twin = in_turn(ensemble)
    for model in (ensemble, twin):
        model(x, shift=1.0)
    torch.testing.assert_close(ensemble.state_dict(), twin.state_dict())
