from glob import glob

from setuptools import find_packages, setup

ON_BOARD = "ros2_ws/src"
CPU = ["onnxruntime>=1.18", "openvino>=2025.0; platform_machine == 'x86_64'"]
OPENCV = ["opencv-python-headless>=4.8"]
VIDEO = ["av>=12"]
WORKSTATION = [
    *CPU,
    *OPENCV,
    *VIDEO,
    "accelerate>=1.0",
    "huggingface_hub>=0.26",
    "onnx>=1.16",
    "onnxscript>=0.5",
    "safetensors>=0.4",
    "tensorboard>=2.16",
    "torch>=2.9",
]

setup(
    name="panoseg",
    version="0.1.0",
    description="Panorama and power-line segmentation for ROS 2 that adapts to its own logs",
    license="Apache-2.0",
    python_requires=">=3.10",
    package_dir={"panoseg": f"{ON_BOARD}/panoseg"},
    packages=find_packages(ON_BOARD) + find_packages(include=["adapt_core*", "export*"]),
    package_data={"panoseg": ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/panoseg"]),
        ("share/panoseg/launch", glob("launch/*.*")),
    ],
    install_requires=[
        "filelock",
        "jinja2",
        "mcap>=1.2",
        "numpy>=1.21",
        "platformdirs",
        "pydantic>=2.5",
        "pyyaml",
        "rich",
        "rosbags>=0.11",
    ],
    extras_require={
        "cpu": CPU,
        "opencv": OPENCV,
        "video": VIDEO,
        "workstation": WORKSTATION,
        # Community builds of Jazzy, for machines with no ROS 2 install.
        "ros": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-sensor-msgs==5.3.6",
            "ros-diagnostic-msgs==5.3.6",
            "ros-std-srvs==5.3.6",
        ],
        "dev": [
            "cuda-bindings",
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "tensorrt-rtx-cu13-bindings",
            "tensorrt-rtx-cu13-libs",
            "transformers",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["panoseg = panoseg.cli.main:main"]},
)
