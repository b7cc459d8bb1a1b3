"""Surnames that so many people bear that a full name with one of them identifies nobody."""

_OFTEN_FIRST = """
    chen cheng chang chung deng feng gao guo han hsieh huang hwang jeong jiang jung kang kim lee li liang lin
    liu luo nguyen park pham song sun tang tran wang wong wu xie xu yang yu zhang zhao zheng zhou zhu
    cheung chiang chow fang hoang huynh kwon leung liao shen tsai xiao xiong yuan zeng zhong

    abe aoki endo fujii fujita fukuda goto hasegawa hashimoto hayashi ikeda inoue ishii ishikawa ito kato
    kimura kobayashi kondo maeda matsuda matsumoto miura mori murakami nakagawa nakajima nakamura nakano
    ogawa okada okamoto saito sakamoto sasaki sato shimizu suzuki takahashi takeuchi tanaka watanabe yamada
    yamaguchi yamamoto yamashita yamazaki yoshida

    balogh farkas horvath juhasz kovacs lakatos molnar nagy nemeth szabo takacs toth varga

    abubakar adebayo adeleke adeyemi afolabi ajayi akinola akpan balogun bello chukwu danjuma effiong garba
    lawal nnamdi nwachukwu nwankwo nwosu obinna ogunleye okafor okeke okonkwo okoro okoye oladipo olaniyan
    onyango sani suleiman usman yakubu yusuf
    acheampong addo adjei agyemang amoah appiah asante boateng mensah opoku osei owusu yeboah
    camara cisse conde coulibaly diallo diarra diop fofana keita konate kone kouassi ndiaye ouattara ouedraogo
    sawadogo sesay sylla toure traore
    abebe alemu bekele getachew girma haile kebede tadesse tesfaye chege kamau kariuki kimani kiprop macharia
    maina mutua mwangi njoroge ochieng odhiambo okello omondi otieno wanjiku
    banda dlamini ilunga khumalo mahlangu mkhize mokoena moyo mwale naidoo ncube ndlovu ngoma nkosi phiri
    sibanda sithole tembo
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
    ferrari fischer hansen hoffmann ivanov ivanova jansen janssen jensen johansen johansson karlsson
    klein korhonen kowalski kuznetsov larsen larsson laurent lefebvre leroy maier mayer meier meyer
    michel moreau mueller muller nielsen nilsson novak nowak olsen olsson pedersen persson peters petit petrov
    popescu popov richard richter robert romano rossi russo schaefer schafer schmid schmidt schmitt schmitz
    schneider schroder schroeder schulz schwarz simon smirnov svensson virtanen visser vries wagner weber

    abdullah agarwal ahmad ahmed begum celik chowdhury cohen demir gupta hassan hossain hussain hussein
    ibrahim islam joshi kumar kumari malik mehta mishra mohamed mohammad mohammed muhammad patel patil prasad
    rahman reddy sahin sharma singh verma yadav yilmaz

    acharya aggarwal agrawal akhtar akter anand ansari arora aslam balakrishnan balasubramanian banerjee
    bansal bhatia bhatt bhattacharya biswas chakraborty chandra chatterjee chaudhary chaudhry chauhan chavan
    chopra choudhary choudhury desai deshmukh deshpande dubey dutta fernando gandhi ghosh goyal gowda hasan
    hegde iqbal iyengar jadhav kapoor karki khanna khatun krishna krishnamurthy krishnan kulkarni mahmood
    malhotra mandal menon mittal mondal mukherjee murthy naidu narayan narayanan natarajan nayak pandey pawar
    perera pillai prakash qureshi raghavan rajan raman ramesh rathod saxena shaikh sheikh shetty shinde
    shrestha shukla siddiqui sinha srinivas srinivasan srivastava subramaniam subramanian sundaram suresh
    thakur thapa tiwari tripathi trivedi uddin venkataraman venkatesan venkatesh

    abbas abbasi abdallah abdulla ahmadi akbari aliyev amiri arslan aydin dogan friedman haddad hamid hashemi
    hosseini ismail jafari karimi khalid khalil khoury kilic mahmoud mammadov mansour mizrahi mohammadi moradi
    mostafa mousavi mustafa nasser osman ozdemir ozturk rahimi rashid rezaei saeed saleh salem yildirim yildiz
    youssef

    aquino bautista gunawan hidayat kurniawan lestari putra putri santoso saputra setiawan susanto wijaya

    acosta aguilar alonso araujo barbosa barros benitez blanco cabrera campos cardoso castaneda contreras
    cortes delgado dominguez espinoza estrada figueroa franco freitas fuentes guerrero guzman juarez lopes
    luna maldonado marques marquez mendes mendez miranda molina monteiro moreira nascimento navarro nunes
    nunez ortega pacheco padilla pinto rocha rojas salazar sandoval santana santiago serrano soares suarez
    teixeira valdez vazquez vieira villanueva

    bondarenko dimitrov dvorak fedorov georgiev hoxha ionescu jovanovic kaminski kovacevic kovalenko kowalczyk
    kowalska kozlov kravchenko kuznetsova lebedev lewandowski markovic melnyk morozov nikolic novikov novotny
    papadopoulos pavlov petrova petrovic popova shevchenko smirnova sokolov svoboda tkachenko volkov
    wisniewski wojcik wozniak zielinski

    bertrand bonnet braun bruno christensen conti dekker fontaine fournier gagnon gallo garnier girard greco
    gruber gustafsson hartmann hofmann huber jacobs jorgensen kaiser keller kristiansen kruger lambert lange
    lehmann marino mercier mulder neumann nieminen peeters rasmussen ricci rousseau schulze sorensen tremblay
    vincent werner zimmermann

    andrews armstrong arnold berry black bradley burke byrne carpenter carroll chapman crawford cunningham
    daniels dixon doyle duncan elliott ferguson fraser freeman gallagher gardner grant hawkins hicks holmes
    hudson hunter knight lawrence macdonald matthews mccarthy mills nichols oneill palmer payne pierce porter
    riley snyder spencer stephens stone warren washington watkins weaver wells wheeler willis woods
"""
OFTEN_FIRST = _OFTEN_FIRST.split()
"""Those of East Asia, Hungary and Africa, which may stand before the given name."""
COMMON = OFTEN_FIRST + _OTHERS.split()
