name(pyrulex).
version('0.3.0').
title('Exact rules from feed-forward neural networks, by binary decision diagrams').
keywords([bdd, 'neural networks', 'rule extraction']).
