import numpy as np
from solitaire_env.core.jit import jitable
from solitaire_env.core.bits import *
from solitaire_env.core.cards import *
from solitaire_env.core.game import *
from solitaire_env.games.windmill import observation as S
from solitaire_env.games.windmill.rules import *
from solitaire_env.games.windmill.counting import *
P={n:S.OBSERVATION[n].shape for n in S.OBSERVATION.names}
NEW=dict(gapt=4, stock=6, unseen=13, left=13, worst=12, wdepth=6, top=(4,5), topl=(4,2), ways=(4,4), room=(2,6), dig=(5,3), eff=(13,2), effc=4, run=2, tm=(2,4), nsum=3)
OBSERVATION=observation_dtype(**P,**NEW)
THERM=np.array([[j>t for t in [3,5,6,7,8,9,11,13,16,20,26]]+[min(j,48)/16] for j in range(105)],np.float32)
J5=np.array([[min(j,32)/8, j>4, j>6, j>8, j>12] for j in range(105)],np.float32)
W4=np.array([[j>0,j>2,j>6,min(j,20)/10] for j in range(105)],np.float32)
R6=np.array([[j>0,j>2,j>6,j>12,j>20,j/20] for j in range(105)],np.float32)
ST=np.array([0,2,5,11,22,40]); DT=np.array([0,1,3,7])
@jitable
def observe(t,out):
    S.observe(t,out)
    unseen=unseen_tally(t); corn=corner_tally(t); c=int(t.centre_size); st=int(t.stock_size); have=reserve_tally(t); n=int(t.waste_size)
    cards,size,worst,wd,over=BOTH_PACKS,104,0,0,0
    lim=largest_centre(cards-corn); limn=largest_centre(cards-corn-unseen); firm=ways=0
    for depth in range(n,-1,-1):
        if depth<n:
            r=rank_of(t.waste[depth]); cards-=one(r); size-=1
            lim=min(lim,centre_limit(cards-corn,r)); limn=min(limn,centre_limit(cards-corn-unseen,r))
        jam,firm,ways=jams(cards,size,c,lim)
        if firm>worst: worst,wd=firm,depth
        over+=firm>8
        if depth<4:
            for k in range(5): out.top[depth,k]=J5[firm,k]
            out.topl[depth,0]=J5[jam,0]; out.topl[depth,1]=J5[jam,3]
            for k in range(4): out.ways[depth,k]=W4[ways,k]
            if depth<2:
                for k in range(6): out.room[depth,k]=R6[lim-c,k]
        if 0<depth<=5:
            dj=jams(cards-unseen,size-st,c,limn)[1]
            out.dig[depth-1,0]=J5[dj,0]; out.dig[depth-1,1]=J5[dj,2]; out.dig[depth-1,2]=J5[dj,3]
    for k in range(12): out.worst[k]=THERM[worst,k]
    for k in range(4): out.wdepth[k]=wd>DT[k]
    out.wdepth[4]=min(over,16)/4; out.wdepth[5]=min(max(0,st+11-worst),48)/16*(worst>8)
    for k in range(6): out.stock[k]=st>ST[k]
    for k in range(4): out.gapt[k]=(have&15)>k
    needs=corner_needs(t); top=rank_of(t.waste[0])
    for r in range(1,14):
        out.unseen[r-1]=t.unseen_ranks[r]*0.25
        out.left[r-1]=min(centre_limit(cards-corn,r)-c,39)/26
        if has(needs,r) and (count_in(have,r) or r==top):
            l2=min(lim,centre_limit(cards-corn-one(r),r)) if count_in(have,r) else lim
            _,f2,w2=jams(cards,size,c,l2)
            out.eff[r-1,0]=min(f2-firm,8)/2; out.eff[r-1,1]=min(ways-w2,8)/2
            out.effc[0]=max(out.effc[0],out.eff[r-1,0]); out.effc[1]=max(out.effc[1],out.eff[r-1,1])
        if t.unseen_ranks[r]:
            f2=jams(cards-one(r),size-1,c,min(lim,centre_limit(cards-corn-one(r),r)))[1]
            for k in range(3): out.nsum[k]+=J5[f2,k+(k>0)]*t.unseen_ranks[r]/st
    if lim>c:
        _,f2,w2=jams(cards,size,c+1,lim); out.effc[2]=min(f2-firm,8)/2; out.effc[3]=ways-w2
    rr=reserve_ranks(t); two=(rr>>1|rr>>1<<13)>>c%13
    run=lowest(~two); out.run[0]=min(run,8)/2; out.run[1]=min(lowest(~(two>>run+1)),8)/2
    for d in range(min(n,2)):
        r=rank_of(t.waste[d]); a=int(S.AHEAD[c,r]); mc=a-size_of(two&(1<<a)-1); w=S.corner_wait(needs,r); mk=w-size_of(rr>>r+1&(1<<w)-1) if w<13 else 13
        out.tm[d,0]=1/(1+mc); out.tm[d,1]=mc<=1; out.tm[d,2]=1/(1+mk); out.tm[d,3]=mk<=1
FEATURES=Observation(OBSERVATION,(0.,8.),observe)
