"""Today's speed beside an earlier commit's and the peers', and the accuracy that goes with it."""

import pkgutil
from importlib import import_module

import works
from common import command
from common.releases import checked_out

EARLIER = "3756252"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(works.__path__)]
    parser = command.parser(__doc__)
    parser.add_argument("--works", nargs="+", choices=names, default=names)
    parser.add_argument("--against", default=EARLIER, help="a commit of this clone")
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder:
        earlier = checked_out(options.against, folder / "earlier")
        for name in options.works:
            own_folder = folder / name
            own_folder.mkdir(exist_ok=True)
            results[name] = import_module(f"works.{name}").measure(
                options.data, own_folder, earlier
            )
    command.report(results, options.json)


if __name__ == "__main__":
    main()
