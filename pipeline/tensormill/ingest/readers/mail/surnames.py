"""Surnames that so many people bear that a full name with one of them identifies nobody."""

_OFTEN_FIRST = """
    chen cheng chang chung deng feng gao guo han hsieh huang hwang jeong jiang jung kang kim lee li liang lin
    liu luo nguyen park pham song sun tang tran wang wong wu xie xu yang yu zhang zhao zheng zhou zhu
"""
_OTHERS = """
    adams alexander allen anderson bailey baker barnes bennett brooks brown bryant burns butler campbell
    carter clark clarke coleman collins cooper davies davis edwards ellis evans fisher foster gibson gordon
    graham green griffin hamilton harris harrison hayes henderson henry howard hughes jackson james jenkins
    johnson johnston jones jordan kelly kennedy lewis marshall martin mason mcdonald miller mitchell moore
    morgan morris murphy murray myers nelson obrien oconnor owens parker patterson perry peterson phillips
    powell price reynolds richardson roberts robertson robinson rogers russell sanders scott simmons simpson
    smith stevens stewart sullivan taylor thomas thompson tucker turner walker wallace walsh watson white
    williams wilson wright young

    almeida alvarez alves carvalho castillo castro chavez costa fernandes fernandez ferreira flores garcia
    gomes gomez gonzales gonzalez gutierrez hernandez herrera jimenez lopez martinez martins medina mendoza
    morales moreno munoz oliveira ortiz pereira perez ramirez ramos reyes ribeiro rivera rodrigues rodriguez
    romero sanchez santos silva sousa souza torres vargas vasquez

    andersen andersson bakker bauer becker bernard bianchi colombo dubois dupont durand eriksson esposito
    ferrari fischer hansen hoffmann horvath ivanov ivanova jansen janssen jensen johansen johansson karlsson
    klein korhonen kovacs kowalski kuznetsov larsen larsson laurent lefebvre leroy maier mayer meier meyer
    michel moreau mueller muller nielsen nilsson novak nowak olsen olsson pedersen persson peters petit petrov
    popescu popov richard richter robert romano rossi russo schaefer schafer schmid schmidt schmitt schmitz
    schneider schroder schroeder schulz schwarz simon smirnov svensson virtanen visser vries wagner weber

    abdullah agarwal ahmad ahmed begum celik chowdhury cohen demir gupta hassan hossain hussain hussein
    ibrahim islam joshi kumar kumari malik mehta mishra mohamed mohammad mohammed muhammad patel patil prasad
    rahman reddy sahin sharma singh verma yadav yilmaz

    inoue kimura kobayashi matsumoto nakamura sasaki suzuki takahashi tanaka watanabe yamada yamaguchi
    yamamoto yoshida
"""
OFTEN_FIRST = _OFTEN_FIRST.split()
"""Those of East Asia, which may stand before the given name."""
COMMON = OFTEN_FIRST + _OTHERS.split()
