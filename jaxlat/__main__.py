from jaxlat.cli.main import main

main()
