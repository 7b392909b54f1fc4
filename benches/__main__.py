from benches.runner import main

main()
