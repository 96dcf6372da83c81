"""Real TensorRT builds, which need no GPU, and our calls against the names that versions 10.3 and 11 have."""

import ast
import inspect
import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import onnx
import pytest
import yaml

from adapt_core.models.loading import ARCHITECTURES
from export.bundle import export_bundle
from export.graph import fp32_nodes
from panoseg.engines.base import EngineError
from panoseg.engines.tensorrt import library as library_module
from panoseg.engines.tensorrt.library import Library, fp32_layers, size_range
from panoseg.images.arrays import Result
from tests.support.bundles import resealed, tiny_bundle
from tests.support.networks import FAMILIES, seeded_model
from tests.support.tensorrt import library

NAMES = yaml.safe_load(Path(__file__).with_name("binding_names.yaml").read_text())
LIMIT = 2 << 30
CLASS_OF_VARIABLE = {
    "builder": "Builder",
    "config": "IBuilderConfig",
    "network": "INetworkDefinition",
    "parser": "OnnxParser",
    "profile": "IOptimizationProfile",
    "timing_cache": "ITimingCache",
    "runtime": "Runtime",
    "engine": "ICudaEngine",
    "context": "IExecutionContext",
    "layer": "ILayer",
    "tensor": "ITensor",
    "trt.BuilderFlag": "BuilderFlag",
    "trt.ExecutionContextAllocationStrategy": "ExecutionContextAllocationStrategy",
    "trt.MemoryPoolType": "MemoryPoolType",
    "trt.DataType": "DataType",
    "trt.NetworkDefinitionCreationFlag": "NetworkDefinitionCreationFlag",
    "trt.ILogger.Severity": "Severity",
}


def exported(folder, architecture, task, **options):
    return export_bundle(seeded_model(architecture, task), folder, task=task, input_size=(128, 64), **options)


def test_every_family_is_built_here():
    assert {ARCHITECTURES[name] for name, _ in FAMILIES} == set(ARCHITECTURES.values())


@pytest.mark.parametrize(
    ("architecture", "task", "precision", "options"),
    [
        *((*family, "fp16", {"seamless": True}) for family in FAMILIES),
        ("efficientvit-b1", "panorama", "tf32", {"seamless": False}),
        ("pvt-v2-b0", "panorama", "fp16", {"seamless": False}),
        ("wirenet", "powerline", "fp32", {"half": True}),
    ],
)
def test_builds_a_real_engine(tmp_path, architecture, task, precision, options):
    bundle = exported(tmp_path, architecture, task, **options)
    plan, _ = library().build(bundle, precision, b"", LIMIT)
    assert len(plan) > bundle.weights_path.stat().st_size / 3


def test_a_graph_that_does_not_parse_is_explained(tmp_path):
    bundle = tiny_bundle(tmp_path)
    broken = resealed(bundle, bundle.graph().replace(b"Transpose", b"Tronspase"))
    with pytest.raises(EngineError, match=r"(?s)cannot parse.*Tronspase"):
        library().build(broken, "fp32", b"", LIMIT)


def test_older_versions_keep_the_attention_sums_in_fp32(tmp_path):
    bundle = exported(tmp_path, "efficientvit-b0", "panorama")
    real = library()
    trt = real.trt
    builder = trt.Builder(real.logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, real.logger)
    graph, nodes = real._graph(bundle, "fp32")
    assert parser.parse(graph)
    layers = fp32_layers(trt, network, fp32_nodes(onnx.load_from_string(graph)), nodes)
    kept = [layer.type for layer in layers]
    assert kept.count(trt.LayerType.MATRIX_MULTIPLY) == 8  # two in each of four attention blocks
    assert trt.LayerType.CONVOLUTION not in kept

    # The denominator is often exactly 0, so its 1e-15 must reach the sum without passing through fp16.
    makers = {layer.get_output(0).name: layer for layer in layers}
    sums = [layer for layer in layers if layer.name.endswith("keep_fp32/Add")]
    assert len(sums) == 4
    for layer in sums:
        layer = makers[layer.get_input(1).name]
        while layer.type != trt.LayerType.CONSTANT:
            layer = makers[layer.get_input(0).name]


def names_used(node):
    for attribute in ast.walk(node):
        if isinstance(attribute, ast.Attribute):
            owner = re.sub(r"^self\._?", "", ast.unparse(attribute.value))
            if owner in CLASS_OF_VARIABLE:
                yield CLASS_OF_VARIABLE[owner], attribute.attr


def test_our_calls_exist_in_10_3_and_11():
    functions = [
        node for node in ast.walk(ast.parse(inspect.getsource(library_module))) if type(node) is ast.FunctionDef
    ]
    used = {(function.name, *name) for function in functions for name in names_used(function)}
    assert {owner for _, owner, _ in used} == set(NAMES)
    for function, owner, name in used:
        allowed = NAMES[owner]["both"] + (NAMES[owner].get("only_10_3", []) if function == "allow_fp16" else [])
        assert name in allowed, f"{function} uses {owner}.{name}"


def stand_in(version):
    """Bindings with that version's builder flags."""
    flags = NAMES["BuilderFlag"]["both"] + NAMES["BuilderFlag"]["only_11" if version.startswith("11") else "only_10_3"]
    trt = MagicMock(__version__=version, BuilderFlag=SimpleNamespace(**{flag: flag for flag in flags}))
    trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED = 1
    trt.Builder().create_network().num_layers = 0
    trt.Builder().create_network.reset_mock()
    return trt


@pytest.mark.parametrize(
    ("version", "creation_flags", "flags"),
    [
        ("10.3.0", 0, ["FP16", "OBEY_PRECISION_CONSTRAINTS"]),
        ("10.11.0.33", 0, ["FP16", "OBEY_PRECISION_CONSTRAINTS"]),
        ("10.13.3.9", 2, []),
        ("11.1.0", 2, []),
    ],
)
def test_fp16_is_asked_for_in_each_versions_way(tmp_path, monkeypatch, version, creation_flags, flags):
    monkeypatch.setattr(Library, "logger", SimpleNamespace(errors=[]))
    trt, bundle = stand_in(version), tiny_bundle(tmp_path)
    Library(trt).build(bundle, "fp16", b"", LIMIT)
    builder = trt.Builder()
    builder.create_network.assert_called_once_with(creation_flags)
    assert [call.args[0] for call in builder.create_builder_config().set_flag.call_args_list] == flags
    assert (trt.OnnxParser().parse.call_args.args[0] == bundle.graph()) == bool(flags)


@pytest.mark.parametrize(("precision", "cleared"), [("fp16", ["TF32"]), ("tf32", []), ("fp32", ["TF32"])])
def test_a_build_has_a_memory_limit_and_tf32_only_where_it_is_asked_for(tmp_path, monkeypatch, precision, cleared):
    monkeypatch.setattr(Library, "logger", SimpleNamespace(errors=[]))
    trt = stand_in("10.3.0")
    Library(trt).build(tiny_bundle(tmp_path), precision, b"", LIMIT)
    config = trt.Builder().create_builder_config()
    limits = dict(call.args for call in config.set_memory_pool_limit.call_args_list)
    assert limits == {trt.MemoryPoolType.WORKSPACE: LIMIT, trt.MemoryPoolType.TACTIC_DRAM: LIMIT}
    assert [call.args[0] for call in config.clear_flag.call_args_list] == cleared
    assert config.set_flag.called == (precision == "fp16")


@pytest.mark.parametrize(("tile_scale", "tuned"), [(1, (1024, 576)), (2, (1920, 1088))])
def test_a_wire_engine_is_tuned_for_the_largest_input_of_a_1080p_frame(tmp_path, tile_scale, tuned):
    manifest = tiny_bundle(tmp_path, "powerline").manifest
    manifest = manifest.model_copy(update={"input_size": (1024, 576), "tile_scale": tile_scale})
    sizes = []

    def engine(image, size):
        sizes.append(size)
        return Result(*np.zeros((2, size[1], size[0]), np.uint8))

    manifest.head.segment(engine, np.zeros((1080, 1920, 3), np.uint8), (1920, 1080), manifest)
    assert size_range(manifest)[1] == sizes[-1] == tuned


def test_a_version_before_10_3_is_refused():
    with pytest.raises(EngineError, match=r"8\.6\.2 is too old"):
        Library(stand_in("8.6.2"))
