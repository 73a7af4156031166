from setuptools import find_packages, setup

# The presets live in configs/, at the top of the repository, and ship inside the package.
setup(
    packages=[*find_packages(include=["alexnet_tf", "alexnet_tf.*"]), "alexnet_tf.configs"],
    package_dir={"alexnet_tf": "alexnet_tf", "alexnet_tf.configs": "configs"},
    package_data={"": ["*.yaml", "*.npz", "*.txt", "*.html"]},
)
