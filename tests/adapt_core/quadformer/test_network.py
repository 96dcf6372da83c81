import pytest
import torch
from torch.testing import assert_close

from adapt_core.models.loading import build_model, load_model
from adapt_core.quadformer.network import QuadResNetWireFormer, QuadSegFormer, discriminator, quadruple
from panoseg.images.class_ids import WIRE_CLASSES
from tests.support import literal_quadformer as literal
from tests.support.models import randomised

IMAGES = torch.randint(0, 256, (2, 3, 64, 96), generator=torch.Generator().manual_seed(0))
BOTH, NONE = torch.tensor([0, 1]), torch.tensor([], dtype=torch.long)


@pytest.fixture(scope="module", params=["segformer-b0", "wireformer", "wireformer-resnet"])
def network(request):
    network = randomised(quadruple(build_model(request.param, WIRE_CLASSES))).requires_grad_(False)
    for merge in getattr(network.shared, "merges", [])[1:]:
        merge.reduce.conv.weight *= 10  # or little of the deep stages would reach the logits
    return network


def logits(network, crossed, partners):
    return network.decode(network.encode(IMAGES, crossed, partners))[0]


def test_four_branches_and_decoder_equal_the_literal_ones(network):
    source, target = IMAGES.permute(0, 2, 3, 1).chunk(2)
    if isinstance(network, QuadSegFormer):
        representation = torch.cat(literal.augmented(network, source, target, torch.tensor([False])))
        expected = literal.decoded(network, representation)[0]
    elif isinstance(network, QuadResNetWireFormer):
        expected = literal.resnet_wireformer_logits(network, source, target)
    else:
        expected = literal.wireformer_logits(network, source, target)
    assert_close(logits(network, BOTH, BOTH.flip(0)), expected, atol=1e-4, rtol=1e-4)
    assert (expected - logits(network, NONE, NONE)).abs().max() > 0.01


def test_cross_streams_never_feed_back(network):
    paired = network.encode(IMAGES, BOTH, BOTH.flip(0))[-1]
    if isinstance(network, QuadResNetWireFormer):
        *_, stride_16, stride_32 = network.shared.convolutional_stages(IMAGES)
        alone = network.shared.transformers(network.shared.up_16.joined(stride_32, stride_16).permute(0, 2, 3, 1))
    else:
        alone = network.shared(IMAGES).deep.permute(0, 2, 3, 1)
    assert_close(paired.chunk(2, -1)[0], alone, atol=1e-4, rtol=1e-4)


def test_inference_on_own_features_twice_is_an_image_paired_with_itself(network):
    assert_close(logits(network, NONE, NONE), logits(network, BOTH, BOTH), atol=1e-4, rtol=1e-4)


def test_folding_is_exact(network):
    assert_close(network.folded()(IMAGES).logits, logits(network, BOTH, BOTH), atol=1e-4, rtol=1e-4)


def test_it_starts_as_the_warm_model():
    warm = build_model("pvt-v2-b0", WIRE_CLASSES)
    assert_close(quadruple(warm).folded().state_dict(), warm.state_dict(), atol=0, rtol=0)


@torch.no_grad()
def test_the_starter_with_four_streams_answers_as_the_starter():
    starter = load_model("powerline-starter")
    network, expected = quadruple(starter), starter(IMAGES).logits
    assert_close(logits(network, BOTH, BOTH.flip(0)), expected, atol=1e-4, rtol=1e-4)
    assert_close(network.folded()(IMAGES).logits, expected, atol=1e-4, rtol=1e-4)
    assert network.folded().licence == starter.licence


@torch.no_grad()
def test_a_wirenet_with_four_streams_answers_as_before():
    parent = randomised(build_model("wirenet", WIRE_CLASSES))
    assert_close(logits(quadruple(parent), BOTH, BOTH.flip(0)), parent(IMAGES).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ["wireformer", "wireformer-resnet"])
def test_a_second_round_keeps_what_the_blocks_have_learned(architecture):
    adapted = randomised(build_model(architecture, WIRE_CLASSES))
    assert_close(quadruple(adapted).folded().state_dict(), adapted.state_dict(), atol=0, rtol=0)


def test_the_discriminator_has_the_papers_shape():
    layers = discriminator(2)
    assert [layer.out_channels for layer in layers[::2]] == [64, 128, 256, 512, 1]
    assert layers(torch.zeros(1, 2, 64, 96)).shape == (1, 1, 2, 3)
