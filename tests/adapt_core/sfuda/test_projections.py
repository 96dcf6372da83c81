import pytest
import torch

from adapt_core.sfuda.projections import TangentProjection, cut_strips, join_strips, pixel_centres, ray
from tests.support import literal_sfuda as literal


def directions(height, width, fov):
    """A panorama whose colour is each pixel's ray: smooth everywhere, also across the seam."""
    x, y = pixel_centres(height, width)
    return ray(x * torch.pi, -y * torch.pi * fov / 360).permute(2, 0, 1)[None]


def test_strips_are_quarters_and_join_again():
    panoramas = torch.rand(2, 3, 8, 32)
    strips = cut_strips(panoramas)
    assert torch.equal(strips[6], panoramas[1, :, :, 16:24])
    assert torch.equal(join_strips(strips), panoramas)


@pytest.mark.parametrize(("fov", "count"), [(180, 18), (140, 18), (70, 12), (20, 12)])
def test_a_band_keeps_only_the_patches_that_see_it(fov, count):
    assert len(TangentProjection(224, fov).axes) == count


@pytest.mark.parametrize("fov", [180, 70])
def test_both_directions_equal_the_gnomonic_formulas(fov):
    torch.manual_seed(0)
    projection, panoramas = TangentProjection(224, fov), torch.rand(2, 3, 16, 64)
    patches = projection.to_patches(panoramas)
    expected = torch.cat([literal.tangent_patches(panorama, fov, 224) for panorama in panoramas])
    torch.testing.assert_close(patches, expected, atol=2e-3, rtol=0)
    back = torch.stack([literal.tangent_to_panorama(own, (16, 64), fov) for own in patches.chunk(2)])
    torch.testing.assert_close(projection.to_panorama(patches, (16, 64))[0], back, atol=1e-4, rtol=0)


@pytest.mark.parametrize("fov", [180, 130, 120, 110, 70, 20])
@pytest.mark.parametrize("width", [256, 1536])
def test_there_and_back_covers_and_restores_every_pixel(fov, width):
    projection = TangentProjection(224, fov)
    back, covered = projection.to_panorama(projection.to_patches(directions(128, width, fov)), (32, 64))
    assert covered.all()
    torch.testing.assert_close(back, directions(32, 64, fov), atol=0.01, rtol=0)


def test_coverage_ends_at_the_bands_edge():
    expected = torch.stack([literal.patch_coverage(centre, 70) for centre in literal.useful_centres(70)])
    assert (TangentProjection(224, 70).coverage != expected).float().mean() < 1e-4
    assert 0.4 < expected.float().mean() < 0.8
