"""Live PyTorch modules, against PyTorch's own answers."""

import numpy as np
import pandas as pd
import pytest
from support import all_rows

from pyrulex import InputError, extract, load_network
from pyrulex.models import as_model

torch = pytest.importorskip("torch")
nn = torch.nn
ROWS = all_rows(6).astype(np.float32)


class Custom(nn.Module):
    def __init__(self, function, width=6):
        super().__init__()
        self.function, self.first, self.last = function, nn.Linear(width, 6), nn.Linear(6, 2)

    def forward(self, x):
        return self.function(self, x)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scores(module):
    with torch.no_grad():
        return module.eval()(torch.tensor(ROWS).to(next(module.parameters())))


def balanced(module, last):
    """The module, with about half of the rows in each class."""
    last.bias.data[0] += scores(module).diff().quantile(0.45)
    return module


def assert_exact(module, is_read=True):
    result, wanted = extract(module, ROWS, "exact"), scores(module).argmax(1).numpy()
    assert 0.2 < wanted.mean() < 0.8
    assert np.array_equal(result.predict(ROWS), wanted)
    assert result.view.basis == "model"
    assert (as_model(module, ROWS).network is not None) == is_read


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_module_is_read_and_left_as_it_was(dtype):
    activations = nn.GELU(), nn.SiLU(), nn.PReLU(6), nn.SELU(), nn.ReLU6(), nn.ReLU(inplace=True)
    hidden = [part for each in activations for part in (nn.Linear(6, 6), each)]
    module = nn.Sequential(nn.BatchNorm1d(6), *hidden, nn.Dropout(), nn.Linear(6, 2)).to(dtype)
    for layer in hidden[::2]:
        nn.init.normal_(layer.weight)
    balanced(module, module[-1]).train()
    module[1].eval()
    modes = [part.training for part in module.modules()]
    state = {name: value.clone() for name, value in module.state_dict().items()}
    copy = load_network(module)
    as_model(module, ROWS).ask(ROWS)
    assert [part.training for part in module.modules()] == modes
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    assert np.allclose(copy.forward(ROWS), scores(module), atol=1e-4)
    assert_exact(module)


def test_a_forward_with_slices_views_and_a_hook():
    def forward(self, x):
        left, right = x.view(x.size(0), -1).split(3, dim=1)
        return self.last(torch.tanh(self.first(left - x[:, 3:])) + torch.cat([right, left], 1))

    module = Custom(forward, 3)
    module.first.register_forward_hook(lambda layer, given, result: -3 * result)
    assert_exact(balanced(module, module.last))


def test_log_softmax_with_a_threshold():
    module = Custom(lambda self, x: self.last(self.first(x).relu()).log_softmax(1))
    balanced(module, module.last)
    second = scores(module).exp()[:, 1].numpy()
    threshold = float(np.quantile(second, 0.8))
    result = extract(module, ROWS, "exact", threshold=threshold)
    assert np.array_equal(result.predict(ROWS), second >= threshold)
    assert np.allclose(load_network(module).forward(ROWS)[:, 1], second, atol=1e-6)


def test_one_squeezed_probability():
    module = Custom(lambda self, x: self.last(self.first(x))[:, :1].sigmoid().squeeze())
    module.last.bias.data[0] -= scores(module).logit().quantile(0.45)
    result = extract(module, ROWS, "exact")
    assert np.array_equal(result.predict(ROWS), scores(module).numpy() > 0.5)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self.last(self.first(x).sin()),
        lambda self, x: self.last(self.first(x if x.max() < 5 else -x)),
    ],
    ids=["sine", "branch"],
)
def test_what_is_not_understood_is_a_black_box(forward):
    module = Custom(forward)
    assert_exact(balanced(module, module.last), is_read=False)
    with pytest.raises(InputError, match=r"Sin|cannot export"):
        load_network(module)


@pytest.mark.parametrize("takes", [torch.as_tensor, lambda x: x.float()], ids=["array", "tensor"])
def test_its_own_predict_is_the_answer(takes):
    class Own(nn.Linear):
        def predict(self, x):
            return np.where(takes(x)[:, :3].sum(1) > 1, "yes", "no")

    result = extract(Own(6, 2), ROWS, "exact")
    assert np.array_equal(result.predict(ROWS) == "yes", ROWS[:, :3].sum(1) > 1)


def test_an_embedding_gets_integers():
    module = nn.Sequential(nn.Embedding(2, 3), nn.Flatten(), nn.Linear(18, 2))
    module[2].bias.data[0] += module(torch.tensor(ROWS).long()).detach().diff().quantile(0.45)
    wanted = module(torch.tensor(ROWS).long()).argmax(1)
    assert len(wanted.unique()) == 2
    assert np.array_equal(extract(module, ROWS, "exact").predict(ROWS), wanted)


def test_named_columns_and_too_few():
    module = nn.Linear(6, 2)
    table = pd.DataFrame(ROWS.astype(bool), columns=list("abcdef"))
    result = extract(balanced(module, module), table, "exact")
    assert np.array_equal(result.predict(table), scores(module).argmax(1))
    with pytest.raises(InputError, match="5 columns"):
        extract(module, ROWS[:, :5], "exact")
