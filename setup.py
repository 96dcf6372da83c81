from pathlib import Path

from setuptools import find_packages, setup

ON_BOARD = "ros2_ws/src"
CPU = ["onnxruntime>=1.18", "openvino>=2025.0; platform_machine == 'x86_64'"]
OPENCV = ["opencv-python-headless>=4.8"]
VIDEO = ["av>=15", "pillow-heif"]
TEST = ["hypothesis", "onnx>=1.16", "psutil", "pytest>=7", "pytest-timeout"]
WORKSTATION = [
    *CPU,
    *OPENCV,
    *VIDEO,
    "accelerate>=1.0",
    "flask>=3.0",
    "huggingface_hub>=0.26",
    "onnx>=1.16",
    "psutil",
    "safetensors>=0.4",
    "scipy",  # transformers needs it to load a Mask2Former teacher
    "tensorboard>=2.16",
    "torch>=2.9",
    "transformers>=4.50",
]

setup(
    name="panoseg",
    version="0.1.0",
    description="Panorama and power-line segmentation for ROS 2 that adapts to its own logs",
    license="Apache-2.0",
    python_requires=">=3.10",
    package_dir={"panoseg": f"{ON_BOARD}/panoseg"},
    packages=find_packages(ON_BOARD) + find_packages(include=["adapt_core*", "export*"]),
    package_data={
        "panoseg": ["py.typed", "engines/tensorrt/*.cu", "nodes/dds/*.xml", "replay/*.html", "starter/*"],
        "adapt_core.gate": ["*.html"],
        "adapt_core.label": ["static/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/panoseg"]),
        ("share/panoseg", ["package.xml"]),
        ("share/panoseg/launch", [str(path) for path in Path("launch").glob("*.*")]),
        # ROS looks for executables here, while `panoseg` itself belongs in bin, on the PATH.
        ("lib/panoseg", ["resource/executables/segmenter", "resource/executables/live_replay"]),
    ],
    install_requires=[
        "filelock",
        "jinja2",
        "lz4",
        "mcap>=1.2",
        "numpy>=1.21",
        "pillow>=9",
        "platformdirs",
        "pydantic>=2.5",
        "rich",
        "rosbags>=0.11",
        "ruamel.yaml",
        "zstandard",
    ],
    extras_require={
        # ONNX Runtime needs a later numpy than Ubuntu 22.04's, and that system's OpenCV does not import with numpy 2.
        "cpu": [*CPU, "numpy<2; python_version < '3.11'"],
        "opencv": OPENCV,
        # JetPack 6 has Python 3.10, CUDA 12 and numpy 1.21.
        "tensorrt": [
            "cuda-bindings>=12.6,<13; python_version < '3.11'",
            "cuda-bindings; python_version >= '3.11'",
            "onnx>=1.16,<1.18; python_version < '3.11'",
            "onnx>=1.16; python_version >= '3.11'",
        ],
        "video": VIDEO,
        "workstation": WORKSTATION,
        # Community builds of Jazzy, for machines with no ROS 2 install.
        "ros": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-sensor-msgs==5.3.6",
            "ros-diagnostic-msgs==5.3.6",
            "ros-nav-msgs==5.3.6",
            "ros-std-srvs==5.3.6",
            "ros-visualization-msgs==5.3.6",
        ],
        "test": TEST,
        "dev": [
            *TEST,
            "cuda-bindings",
            "import-linter>=2.18",
            "mypy",
            "nvidia-cuda-nvrtc>=13,<14",
            "pytest-xdist",
            "pyyaml",
            "ruff",
            "tensorrt-rtx-cu13-bindings",
            "tensorrt-rtx-cu13-libs",
            "websocket-client",
        ],
    },
    entry_points={
        "console_scripts": [
            "panoseg = panoseg.cli.main:main",
            "panoseg-segmenter = panoseg.nodes.segmenter:main",
            "panoseg-live-replay = panoseg.nodes.replay:main",
        ]
    },
)
