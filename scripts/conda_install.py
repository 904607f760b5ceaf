"""Installs a conda-forge package with py-rattler, on machines that have no micromamba."""

import argparse
import asyncio

from rattler import VirtualPackage, install, solve


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="the folder to install into")
    parser.add_argument("spec", help="the package, such as dotnet-sdk=10")
    args = parser.parse_args()
    records = await solve(["conda-forge"], [args.spec], virtual_packages=VirtualPackage.detect())
    await install(records, args.prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main())
