"""Model-written examples of messages that a model answers by itself, and of messages that need a tool or a skill.

The embedding model carries them over to other wordings and languages, so only their variety matters.
"""

_NEEDS_NO_TOOL = """
hello | good morning! | hey, how are you doing? | good night, talk tomorrow | thank you so much | great, that worked
ok, got it | haha, that's funny | never mind, forget it | sorry, my mistake | who are you? | do you ever get bored?
I'm exhausted today | I had a really nice weekend | I feel a bit nervous about tomorrow | ugh, Mondays | I got the job!
tell me a joke | give me a riddle | tell me a fun fact | make up a bedtime story about a fox | let's play a word game
what is the capital of Mongolia? | who painted the Night Watch? | when did the Berlin Wall fall? | how tall is Everest?
why do cats purr? | how do vaccines work? | why is the sea salty? | how far away is the moon? | are tomatoes a fruit?
what caused the First World War? | explain inflation in simple terms | what is the difference between a frog and a toad?
what is stoicism about? | what are the rules of offside? | how does a knight move in chess? | what is a sonnet?
what is 15% of 240? | convert 70 Fahrenheit to Celsius | solve 3x + 5 = 20 | split 86 dollars between four people
how many days are in a leap year? | what is the square root of 144? | what are the odds of rolling two sixes?
what does "ubiquitous" mean? | is it "who" or "whom" here? | another word for happy | how do you spell necessary?
how do you say good luck in German? | put this sentence into French | fix the grammar: me and him goes there
make this sound more polite: send it now | write a short poem about rain | a birthday wish for my aunt
suggest a name for a black kitten | a slogan for a small bakery | help me word an apology to a friend
how do I stop procrastinating? | should I rent or buy? | any tips for a job interview? | how can I sleep better?
my friend is ignoring me, what should I do? | is it rude to leave a party early? | which is better, tea or coffee?
what can I cook with rice and beans? | what can replace butter in a cake? | how do I get a wine stain out of a shirt?
how often should I water a cactus? | is running bad for the knees? | a good stretch for a stiff neck
recommend a novel for a long trip | what is a good hobby to pick up? | what should I get my dad for his birthday?
what is recursion? | what is the difference between TCP and UDP? | what does a for loop do?
hey there, just felt like chatting for a bit | you've been a big help, cheers | would you rather be a bird or a fish?
wait, I didn't follow that last part | my daughter took her first steps this morning | tell me about the Norse god Loki
I love the sound of rain when I'm in bed | I keep comparing myself to everyone and it's wearing me down
we had to put our old dog to sleep and I can't stop crying | give me a pep talk, my driving test is in an hour
honestly I think pineapple on pizza is fine | pretend you're a grumpy pirate for a minute
why does Australia have so many marsupials? | what's the plot of Hamlet in three sentences?
how many strings does a cello have | I never understood how index funds work | explain black holes like I'm eight
why do we see lightning before we hear thunder? | is it true that we only use ten percent of our brains?
how do noise-cancelling headphones work? | I always mix up mitosis and meiosis | how did sailors navigate before GPS?
walk me through the fall of the Roman Empire | who was Mansa Musa and why was he so rich?
give me a quick history of jazz | affect vs effect, I get it wrong every time | conjugate tener in the past tense
where does the phrase "bite the bullet" come from? | teach me five handy phrases in Japanese
I'd like to practise my Italian with you | my boss takes credit for my work and I don't know how to bring it up
how do I ask for a raise without sounding pushy? | I just moved to a new city and find it hard to make friends
my toddler throws a tantrum at every bedtime | what makes a password strong? | what helps with heartburn at night?
any advice for someone who freezes during presentations? | is guitar or piano easier to learn as an adult?
pros and cons of electric cars versus hybrids | compare cast iron and stainless steel pans | what's 37 times 48
I'm torn between getting a cat and a rabbit | what's the difference between weather and climate?
my calves are really sore after yesterday's hike | list some high-protein vegetarian foods | I don't get big O notation
how long does cooked chicken keep in the fridge? | my bread always comes out dense | explain closures in JavaScript
best way to descale a kettle with vinegar | the leaves on my basil are turning yellow
talk me through fixing a squeaky door hinge | work out an 18% tip on a 64 dollar bill
the recipe needs 300g of flour for four, how much for six? | add three quarters and five sixths, show the steps
how long does 210 km take at 70 km/h? | what's the idea behind git rebase versus merge?
why does a database index make lookups faster? | list or tuple in Python, when do I use which?
describe what an API is to a non-programmer | write a limerick about a forgetful penguin
I need two warm lines for a colleague's retirement card | proofread: Their going to bring there own lunch on Wensday
shorten this: due to the fact that it rained, we decided to cancel the event | cheap Halloween costume ideas for two?
translate into Spanish: the keys are under the blue flowerpot | what does "je suis en retard" mean in English? | 你好
reword "your idea won't work" so it sounds kinder | what's a polite way to end an email to a professor? | 在吗 | 辛苦啦
turn "I answered phones" into a strong CV bullet | brainstorm ten names for a gardening podcast | 晚安，明天见 | 嗯嗯
I need ideas for keeping a six-year-old busy indoors | come up with some icebreakers for a new team | 太感谢了
throw me a few plot twists for a detective story | quiz me on European rivers | 好的，明白了 | 哈哈哈笑死我了 | 猜个谜语
算了，没事了 | 你叫什么名字？ | 今天好累啊 | 心情有点不好，陪我聊聊 | 终于放假了！ | 你觉得人生的意义是什么？
讲个笑话吧 | 我们玩成语接龙吧 | 长江有多长？ | 秦始皇是哪一年统一六国的？ | 为什么会有四季？ | 端午节的由来是什么？
量子力学是什么意思？ | 鲸鱼是鱼吗？ | 李白和杜甫有什么不同？ | 通货膨胀是怎么回事？ | 围棋的基本规则是什么？
飞机为什么能飞起来？ | 這句古詩是什麼意思？ | 三百六十除以八等于多少？ | 一公里是多少英里？ | 打八折以后是多少钱？
圆的面积怎么算？ | “画蛇添足”是什么意思？ | 这个字怎么读？ | 加油用英语怎么说？ | 帮我把这句话改得委婉一点
写一首关于秋天的小诗 | 想一句新年祝福语 | 给小狗起个名字 | 怎么才能坚持早起？ | 跟室友吵架了怎么办？ | 如何提高记忆力？
考研还是工作，你怎么看？ | 第一次见家长要注意什么？ | 西红柿炒蛋怎么做？ | 感冒了吃什么好？ | 衣服上的油渍怎么洗？
晚饭吃什么好呢 | 推荐几本历史书 | 每天喝多少水合适？ | 嗨，闲着没事来找你唠两句 | 你说话还挺有意思的嘛
如果能有一种超能力，你会选什么？ | 刚才那段没听懂，再讲简单点 | 我家猫今天第一次主动趴我腿上了 | 快夸夸我，科目二一把过
最喜欢下雪天窝在家里吃火锅了 | 分手一个月了，还是老想起她 | 被领导当众说了一顿，好委屈 | 你来扮演面试官，陪我练练
最近總覺得很孤單，不知道能跟誰說 | 熊猫为什么只爱吃竹子？ | 简单讲讲《红楼梦》里宝玉和黛玉的关系 | 彩虹是怎么形成的
二十四节气按顺序说一遍 | 一直搞不懂股票和债券有啥区别 | 京劇臉譜的顏色各代表什麼？ | 用大白话解释一下相对论
微波炉加热的原理是什么？ | 听说金鱼只有七秒记忆，真的假的 | 光合作用那块我老是记不住 | 安史之乱为什么会爆发？
给我讲讲郑和下西洋的故事 | 古代没有冰箱，夏天怎么保存食物？ | 說說文藝復興對歐洲的影響 | 的、地、得我总是用错
英语的现在完成时什么时候用？ | 用“未雨绸缪”造个句 | 有哪些形容人很有毅力的成语 | 教我几句简单的粤语 | 教我做红烧排骨
同事老把活推给我，怎么拒绝才不伤和气？ | 爸妈天天催婚，我都不想回家了 | 孩子写作业特别磨蹭，有什么好办法
刚工作存不下钱，给点建议 | 朋友借钱一直不还，我又不好意思开口 | 零基础学摄影该从哪儿入手？ | 游泳和骑车哪个更适合减肥？
比较一下地暖和暖气片的优缺点 | 在考公和进私企之间纠结好久了 | 紅茶和烏龍茶差在哪裡？ | 机械硬盘跟固态硬盘有什么不一样
坐一天办公室，腰酸得不行 | 手被热水烫了一下该怎么处理？ | 血压偏高的人饮食上要注意啥 | 我煮的饺子总是破皮
冰箱有异味怎么去除？ | 绿萝养着养着就烂根了 | 羽绒服能不能用洗衣机洗 | 128乘以35是多少 | 六个人吃了492块，每人该出多少
算一下五万块年利率2%，存三年有多少利息 | 鸡兔同笼，35个头94只脚，各有几只？ | 把八分之三化成百分数 | 写一副乔迁用的对联
进程和线程的区别是什么？ | 通俗地讲一下什么是面向对象 | C语言的指针我怎么都理解不了 | 哈希表为什么查得那么快？
解釋一下快速排序的思路 | Docker容器和虚拟机在概念上有何不同 | 闺蜜结婚，帮我想几句祝酒词 | 把“学而不思则罔”译成白话文
润色一下：我们的产品很好用，大家都很喜欢 | 改病句：通过这次活动，使我学到了很多 | 翻译成英文：会议推迟到下周三上午
“你怎么还没交”换个客气点的说法 | 请假理由怎么写比较得体？ | 来一段五十字左右的幽默自我介绍 | 给我的奶茶店想十个名字
公司年会要出节目，一点灵感都没有 | 周末在家能跟孩子玩些什么游戏？ | 幫我想幾個科幻短篇的點子 | 出三道脑筋急转弯考考我
列几个适合大学生辩论的题目
"""

_NEEDS_A_TOOL = """
check my inbox for anything urgent | reply to that email and say yes | did the landlord write back? | tick off that task
what's on my calendar on Friday? | move my three o'clock to Monday | add milk to the shopping list | show my documents
what is still open in my project? | save this to my notes | find the note I made about the boiler | turn off the heating
put these numbers in the spreadsheet | share that folder with my team | upload the report to the drive | lock the door
switch on the hallway lamp | is the garage door closed? | start the robot vacuum | set the bedroom to nineteen degrees
who was at the front door? | take a picture with the camera | play something relaxing | pause the music | louder, please
what song is playing now? | cast it to the TV | what's the forecast for the weekend? | is it cold outside right now?
how is the traffic to the airport? | find a pharmacy near me that is open | book a table for two | is my flight on time?
when is the next train? | where is my parcel? | order the same as last time | what's the share price today?
how much did I spend this month? | any news on my feeds? | has that website changed? | summarise this link
download this video | read this article to me | post this on my account | what are people saying about it online?
send her a message | any new mentions or replies? | transcribe this recording | turn this text into audio
cut the first ten seconds from the clip | resize these photos | generate an image of a lighthouse | make slides of it
make a chart of these figures | draw how the parts fit together | merge these two files | fill in this form
change the title in the attached document | scan this receipt | open a ticket for this bug | did the tests pass?
review the latest pull request | deploy the new version | my script crashes, find out why | run this in the background
the process is using too much memory | query the database | restart the server | check the logs for errors
is my backup up to date? | install the update | scan for open ports | take a screenshot | what's running in my terminal?
open that app and press the button | my device won't connect | get my login for that site | connect to my account
how much of my quota is used? | is there a plugin for this? | set up a workflow that does this every time
try a quick experiment to see if it works | hand this to another agent | log my workout | how did I sleep last night?
sync my contacts | print two copies | export everything as a file | I'm drowning in unread newsletters, get rid of them
has HR sent the contract yet? | let Priya know I'm running ten minutes late | am I free for lunch on the 14th?
the dentist moved me to Thursday at half four | don't let me forget the bins tonight | it's too bright in here
we're out of dishwasher tablets again | what did we decide in last week's budget meeting? | the nursery feels freezing
jot this down in Obsidian: try a shorter intro | the login redesign card can go in Done now | put on my running playlist
which Jira issues are blocking the sprint? | when does my lease say I have to give notice?
I can't remember the wifi password for the cabin | grab the staging API key from my vault | not this song again, skip it
I think I left the iron plugged in | is the washing machine finished yet? | I can barely hear the kitchen speaker
we're heading to bed, shut everything off downstairs | what's the dog up to in the garden right now?
something moved in the driveway around 2am, show me | will I need an umbrella this afternoon? | what's bitcoin at?
how bad is the pollen in Leeds today? | I'm nearly out of petrol and don't know this area | tweet that our beta is live
any decent ramen within walking distance? | when should I leave to reach the stadium by seven?
tell me when those Sony headphones drop below 200 | my pizza should have been here by now
who won the Arsenal match last night? | catch me up on the blogs I follow | what's on top of Hacker News this morning?
how is yesterday's Instagram reel doing? | did I miss anything in the team Slack? | add subtitles to the demo video
I'd rather listen to this report on my commute | what does she say in this voice memo? | this PDF is too big to send
there's a horrible hum on my podcast recording | I need a picture of a fox in a spacesuit for the cover
remove the background from my headshot | these HEIC photos won't open on my laptop | CI has been red since this morning
sketch our checkout flow as a diagram I can edit | turn the best five seconds of this clip into a GIF
pull pages 4 to 9 out of the scanned manual | https://example.com/blog/remote-work is this worth reading?
give me the gist of the YouTube talk I just linked | who last touched the payment module? | what's hogging port 3000?
my branch has conflicts with main, sort them out | has anyone commented on my PR? | the site is giving everyone a 502
step through the worker and see why user_id is null | our Node app gets slower every hour until it dies
how much disk space is left on the NAS? | check on the build in my other tmux pane | what skills do you have installed?
is SSH on my VPS locked down properly? | have Codex refactor the parser and report back | wake me at 6:15 on weekdays
get a second opinion on this from Gemini | is the coding agent still working on that migration? | 看看有没有新邮件
which model has cost me the most this week? | I want to be able to talk to you on Telegram | 把这封信转发给同事 | 下一首
switch your default model to the local one | make what we just did into a reusable skill | 明天下午有什么安排？
your calendar add-on stopped working after the update | how many steps have I done since Monday? | 加一条待办：交房租
my Downloads folder is a total mess | I can't find my phone anywhere, make it ring | 把这个记到笔记里 | 找一下上周的文档
把空调开到二十六度 | 关掉卧室的灯 | 看看门口的监控 | 音量调小一点 | 来点轻音乐 | 幫我把窗簾拉上 | 周末会不会下雪？
外面现在多少度？ | 附近有没有加油站？ | 查一下去上海的高铁票 | 我的快递到哪了？ | 外卖还要多久？ | 今天大盘怎么样？
这个月花了多少钱？ | 订阅的号更新了吗？ | 总结一下这个网页 | 发条动态 | 在群里通知大家 | 搜一下热门话题 | 剪一下这个视频
把这段录音转成文字 | 把这篇文章念出来 | 生成一张海报 | 画个流程图 | 把表格做成图表 | 改一下附件里的文件 | 提交代码并推送
构建为什么失败了？ | 程序卡住了，帮我查查 | 重启一下服务 | 检查服务器是否安全 | 看看后台任务跑完没有 | 截个屏
打开那个软件 | 手机连不上了 | 帮我登录账号 | 额度还剩多少？ | 装一个插件 | 同步到云盘 | 把這些資料匯出來 | 屋里闷得慌
客户那边回我了没有？ | 邮箱里全是广告，清一清 | 给王经理发邮件说报价单周五给他 | 下周二上午我有空吗 | 半小时后叫我去关火
周会改到四点了，日程还是旧的 | 家里鸡蛋没了，记得加到购物清单 | 我还有哪些事拖着没做完？ | 把这条灵感存进备忘录
我之前记的那个装修预算是多少来着 | 看板上“首页改版”那张卡挪到进行中 | 飞书里的周报给小李开个编辑权限 | 想听周杰伦的老歌
我那份保單什麼時候到期？ | 路由器后台的密码我存哪儿了，找出来 | 客厅太暗了，看不清字 | 出门太急，不知道门锁了没
地上全是猫毛，让扫地机跑一圈 | 我快到家了，先把熱水器打開 | 音箱吵得我没法打电话 | 现在放的这首不错，收藏一下
宝宝房间有动静，让我看一眼 | 下午有人来过我家门口吗？ | 明天去杭州要不要带厚外套？ | 颱風現在到哪裡了？ | 证件照换成蓝底
今天空气怎么样，适合出去跑步吗 | 这个点还有哪家药店开着门？ | 现在开车去公司堵不堵 | 帮我叫辆车去虹桥机场
今天金价多少一克？ | 购物车里那台显示器降价了吗 | 前天买的鞋怎么还没发货 | 我关注的博客这两天有什么新文章？
微博热搜上都在聊什么 | 把这几张照片发到小红书 | 我昨天那条视频有多少人点赞了？ | 工作群几百条消息，有没有找我的
开车没法看，把这份材料做成音频 | 这条语音太长了，他到底说了啥 | 把這首歌的人聲去掉，我要伴奏 | 想要一张水墨风的猫咪头像
这张截图里的表格我要Excel版的 | 给我们的系统出一张架构图 | 视频太大了，微信发不出去 | 从这段录像里每隔十秒截一帧
这份PDF每页都加上公司水印 | 明天汇报，这个大纲得变成PPT | https://example.com/post/882 这篇讲了什么？ | 线上接口一直超时
刚发你的B站链接，挑重点说说 | 仓库里最近有人提新的issue吗 | 昨天那次提交有问题，回滚掉 | 本地跑得好好的，一到流水线就挂
项目里哪些地方调用了这个函数？ | 打个断点看看这个变量为啥是空的 | 服务器的CPU怎么又满了？ | 網站的憑證還有幾天過期？
终端里那个命令好像在等我输入 | 连上树莓派看看温度 | 数据库里昨天新增了多少用户？ | 这个需求丢给Claude Code去写
同一个问题也问问DeepSeek，对比下答案 | 多开几个智能体分头去调研 | 这周各个模型用了多少token？ | 你现在都接了哪些扩展？
我想在钉钉上也能找到你 | 找个能管理记账的技能装上 | 把你的语音回复关掉 | 剛裝的外掛好像沒生效 | 蓝牙耳机还剩多少电？
手表上我今天的心率正常吗？ | 桌面文件乱七八糟的，按类型归一下 | 每天早上八点给我推一份新闻简报
"""

EXAMPLES = {
    example.strip(): examples is _NEEDS_A_TOOL
    for examples in (_NEEDS_NO_TOOL, _NEEDS_A_TOOL)
    for example in examples.strip().replace("\n", "|").split("|")
}
"""Each example, with whether it needs a tool."""
